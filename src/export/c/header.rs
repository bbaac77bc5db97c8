//! The header: all that a program which uses the model sees.

use super::symbols::{Symbols, comment, type_name};
use super::{indented, structure};
use crate::model::{Network, SignalId};

pub const FAULTS: [(&str, &str); 11] = [
    ("OK", "no fault"),
    ("BAD_INPUTS", "the inputs break an assumption"),
    ("NO_EDGE", "a machine that must move has no enabled edge"),
    ("OUT_OF_RANGE", "a value is out of its range"),
    ("BAD_INDEX", "an index is outside its array"),
    ("OVERFLOW", "a result does not fit, or is not a number"),
    ("DIVISION_BY_ZERO", "division by zero"),
    ("ENDLESS_LOOP", "a loop goes round too often"),
    ("WRITE_CONFLICT", "two machines write one variable in one step"),
    ("BAD_DRAW", "a draw has bad arguments, or no callback"),
    ("BAD_CHOICE", "the callback gave a value that was not offered"),
];

const INTERFACE: &str = r#"
/* Settles what the model leaves open. With NULL for it, or for `choose`, the lowest is taken. */
typedef struct {
    /* One of low..high, where low < high. `what` is a machine's name, to choose among its enabled
       edges or its initial nodes; "turn", for the machine that moves; "randint" or "bernoulli". */
    int64_t (*choose)(void *context, const char *what, int64_t low, int64_t high);
    /* A value of any other distribution, such as "exponential". Unused arguments are 0. */
    double (*draw)(void *context, const char *law, double a, double b, double c);
    void *context;
} $p_chooser;

$p_fault $p_init($p_state *state, const $p_chooser *chooser);

/* Takes one step. After a fault the state is as it was. NULL raises no input. */
$p_fault $p_step($p_state *state, const $p_inputs *inputs, const $p_chooser *chooser);

/* What the machines emit in a state. */
$p_outputs $p_read_outputs(const $p_state *state);

const char *$p_fault_text($p_fault fault);
"#;

pub fn signal_fields(
    model: &Network,
    symbols: &Symbols,
    signals: impl Iterator<Item = SignalId>,
) -> Vec<String> {
    signals
        .map(|id| field("bool", &symbols.signals[id.index()], None, &model.signals[id].name))
        .collect()
}

pub fn field(ty: &str, symbol: &str, size: Option<usize>, remark: &str) -> String {
    let size = size.map(|size| format!("[{size}]")).unwrap_or_default();
    format!(
        "{ty} {symbol}{size};{}",
        if remark == symbol { String::new() } else { format!(" {}", comment(remark)) }
    )
}

pub fn header(model: &Network, symbols: &Symbols) -> String {
    let (p, upper) = (&symbols.prefix, symbols.prefix.to_uppercase());
    let enumeration = |name: &str, members: &[String]| {
        format!("typedef enum {{\n{}\n}} {p}_{name};\n", indented(members).join(",\n"))
    };
    let (mut parts, mut state, mut namers) = (Vec::new(), Vec::new(), String::new());
    for (machine, own) in model.machines.iter().zip(&symbols.machines) {
        parts.push(enumeration(&format!("{}_node", own.field), &own.nodes));
        state.push(field(&format!("{p}_{}_node", own.field), &own.field, None, &machine.name));
        state.extend(
            own.delay.iter().map(|delay| field("int64_t", delay, None, "steps that remain")),
        );
        namers += &format!("const char *{p}_{0}_name({p}_{0}_node node);\n", own.field);
    }
    state.extend(
        model
            .extension
            .variables
            .iter()
            .zip(&symbols.variables)
            .map(|(own, symbol)| field(type_name(own.ty), symbol, own.size, &own.name)),
    );

    parts.extend([
        structure(&format!("{p}_state"), &state),
        structure(&format!("{p}_inputs"), &signal_fields(model, symbols, model.inputs())),
        structure(
            &format!("{p}_outputs"),
            &signal_fields(model, symbols, model.emitted().into_iter()),
        ),
        enumeration("fault", &FAULTS.map(|own| format!("{upper}_{}", own.0))),
    ]);
    format!(
        "{}\n#ifndef {upper}_H_INCLUDED\n#define {upper}_H_INCLUDED\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{}{}{namers}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
        super::banner(model),
        parts.join("\n"),
        symbols.prefixed(INTERFACE),
    )
}
