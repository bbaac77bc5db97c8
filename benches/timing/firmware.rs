//! Sizes of firmware on a Cortex-M0, and what cppcheck's MISRA add-on and CBMC find in it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::process;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const CONTROLLERS: [(&str, &str); 4] = [
    ("benches/models/pump-ctl.cxl", ""),
    ("examples/burner.cxl", "--environment Damper,Amplifier,Chamber -D S=1000"),
    ("benches/timed/watchdog.cxl", "--environment App,Supply -D S=1000"),
    ("benches/protocols/gbn.cxl", "--environment Receiver,Loss"),
];
const COMPILER: &str = "arm-none-eabi-gcc -std=c99 -ffreestanding -Os -mcpu=cortex-m0 -mthumb -Wall -Wextra -Wconversion -pedantic -Werror -fstack-usage -c";
const CBMC: &str = "cbmc main.c m.c --bounds-check --pointer-check --signed-overflow-check --unsigned-overflow-check --conversion-check --div-by-zero-check --undefined-shift-check --unwind 16 --unwinding-assertions";

/// For CBMC, a local without a value may have any. The static state is there to be measured.
const ONE_STEP: &str = "#include \"m.h\"\nm_state measured;\nint main(void)\n{\n    m_state state;\n    m_inputs inputs;\n    DECLARE_TURN\n    return (int)m_step(&state, &inputs TURN);\n}\n";

/// All that it prints, or `None` if it is not installed.
fn output_of(line: &str, folder: &Path) -> Option<String> {
    let words = Vec::from_iter(line.split(' '));
    let output = Command::new(words[0]).args(&words[1..]).current_dir(folder).output().ok()?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The bytes of code, of the state, and of the frames of all functions together.
fn sizes(folder: &Path) -> Option<String> {
    let complaints = output_of(&format!("{COMPILER} m.c"), folder)?;
    assert_eq!(complaints, "");
    output_of(&format!("{COMPILER} -w main.c"), folder)?;
    let table = output_of("arm-none-eabi-size m.o main.o", folder)?;
    let cell = |row: usize, column: usize| table.lines().nth(row)?.split_whitespace().nth(column);
    let frames = std::fs::read_to_string(folder.join("m.su")).ok()?;
    let stack: usize =
        frames.lines().filter_map(|line| line.split('\t').nth(1)?.parse::<usize>().ok()).sum();
    Some(format!("{} | {} | {stack}", cell(1, 0)?, cell(2, 2)?))
}

/// Gives the number of controllers with a finding that the manual does not list.
pub fn run(scratch: &Path) -> usize {
    println!("| model | code | state | stack | MISRA rules | CBMC |\n|---|--:|--:|--:|---|---|");
    let (manual, mut wrong) = (
        std::fs::read_to_string(format!("{ROOT}/docs/firmware.md"))
            .expect("the manual is in the repository"),
        0,
    );
    for (model, flags) in CONTROLLERS {
        let (file, output) =
            (format!("{ROOT}/{model}"), scratch.join("m.c").to_string_lossy().into_owned());
        process::convert(&Vec::from_iter(
            [&file, "-o", &output, "--firmware"].into_iter().chain(flags.split_whitespace()),
        ));
        let has_turns = std::fs::read_to_string(scratch.join("m.h"))
            .is_ok_and(|header| header.contains("m_turn"));
        let [declaration, argument] = if has_turns { ["m_turn turn;", ", turn"] } else { [""; 2] };
        std::fs::write(
            scratch.join("main.c"),
            ONE_STEP.replace("DECLARE_TURN", declaration).replace(" TURN", argument),
        )
        .expect("the scratch folder can be written");
        let findings = output_of(
            "cppcheck -q --std=c99 --addon=misra --enable=style --template={id} m.c",
            scratch,
        );
        let rules = findings.as_ref().map(|findings| {
            Vec::from_iter(BTreeSet::from_iter(
                findings.lines().filter_map(|id| id.strip_prefix("misra-c2012-")),
            ))
        });
        let proof = output_of(CBMC, scratch).map(|output| {
            output
                .lines()
                .find(|line| line.starts_with("** ") && line.contains("failed"))
                .unwrap_or("no result")
                .to_owned()
        });
        let is_listed = |rule: &&str| {
            manual.contains(&format!(" {rule},")) || manual.contains(&format!(" {rule} "))
        };
        wrong += usize::from(
            !rules.iter().flatten().all(is_listed)
                || proof.as_ref().is_some_and(|proof| !proof.starts_with("** 0 of")),
        );
        let [sizes, rules, proof] = [
            sizes(scratch).or(Some("- | - | -".to_owned())),
            rules.map(|rules| rules.join(", ")),
            proof,
        ]
        .map(|cell| cell.unwrap_or("-".to_owned()));
        println!("| {model} | {sizes} | {rules} | {} |", proof.trim_start_matches("** "));
    }
    println!();
    wrong
}
