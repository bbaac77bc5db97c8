//! The command line's grammar and help.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::values::{
    html_file, order_file, progress_measure, renaming, shard, share, svg_file, time,
};
use crate::check::analysis::FindingKind;
use crate::engine::explicit::store;
use crate::import::log::Period;
use crate::job::parameters::ParameterValues;
use crate::job::shard::ShardIndex;
use crate::job::units::{bytes, seconds};
use crate::job::{EngineChoice, Setup};
use crate::model::Fairness;

/// Verifies systems of Concurrent State Machines
#[derive(Parser)]
#[command(
    name = "csmv",
    version,
    after_help = "\
Examples:
  csmv check examples/go-back-n.csm          find deadlocks and check the file's properties
  csmv check models/ --format junit          check every model under a folder, for CI
  csmv product examples/philosophers.cxl     count the reachable states

Exit codes:
  0  every property came out as expected     2  bad input or usage
  1  one did not                             3  undecided: a limit was reached"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// Exits on a mistake, and on `--help`.
    pub fn from_the_arguments() -> Cli {
        Cli::try_parse().unwrap_or_else(|mut error| {
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            if let Some(format @ ("json" | "junit" | "csv")) =
                flag.as_ref().and_then(|flag| flag.strip_prefix("--"))
            {
                let tip = format!("write '--format {format}'").into();
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
            }
            error.exit()
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Check the properties of model files, or of every model under a folder
    #[command(after_help = "\
Examples:
  csmv check examples/peterson.cxl
  csmv check examples/philosophers.cxl -D N=20 --property 'served*'
  csmv check examples/philosophers.cxl --formula 'AG EF eat[0]' --fairness none
  csmv check examples --timeout 60 --memory 2G --format json")]
    Check(CheckArgs),
    /// Count the reachable states and deadlocks, or write their graph
    #[command(after_help = "\
Examples:
  csmv product examples/philosophers.cxl -D N=100
  csmv product examples/sender-receiver.cxl -o product.svg
  csmv product examples/alternating-bit.cxl --reduce -o protocol.cxl
  csmv product examples/alternating-bit.cxl --reduce --stutter --keep accept,hand -o service.svg")]
    Product(ProductArgs),
    /// Find out whether two models have the same behaviours, or whether NEW has only those of OLD
    #[command(after_help = "\
Examples:
  csmv compare examples/peterson.cxl examples/peterson-broken.cxl
  csmv compare examples/one-place-buffer.csm examples/alternating-bit.cxl --refines --stutter")]
    Compare(CompareArgs),
    /// Find deadlocks and synchronisation mistakes; no property has to be written
    #[command(after_help = "\
Examples:
  csmv analyze examples/sender-receiver.cxl --signals put,process
  csmv analyze examples --deny dead-node --allow lost-signal")]
    Analyze(AnalyzeArgs),
    /// Estimate a model's measures by random runs, and check its invariants in each run
    #[command(after_help = "\
Examples:
  csmv simulate examples/two-servers.cxl
  csmv simulate examples/two-servers.cxl --precision 5% --seed 7
  csmv simulate examples/retransmission.cxl --sweep loss=0,0.1,0.3 --plot throughput.svg")]
    Simulate(SimulateArgs),
    /// Compute a model's measures with guaranteed bounds, as a Markov chain or against an adversary
    #[command(after_help = "\
Examples:
  csmv solve examples/redundant-sensors.csm
  csmv solve examples/retransmission.cxl -D loss=0.1,0.3 --plot throughput.svg")]
    Solve(SolveArgs),
    /// Find out whether a model could have produced the logs of a device
    #[command(after_help = "\
Examples:
  csmv conform examples/fan.csm examples/logs/fan.csv
  csmv conform examples/fan.csm examples/logs/fan-analyser.csv --period 1ms --tolerance 2")]
    Conform(ConformArgs),
    /// Write few and short runs that take every edge, as logs with inputs and expected outputs
    #[command(after_help = "Example:\n  csmv cover examples/fan.csm -o fan-tests")]
    Cover(CoverArgs),
    /// Write a model as .csm, CXL, C, SMV, PRISM or a drawing, or combine UML diagrams into one
    #[command(after_help = "\
Examples:
  csmv convert examples/peterson.cxl -o peterson.csm
  csmv convert examples/uml/till.puml examples/uml/terminal.puml -o shop.cxl
  csmv convert shop.cxl -o shop.c
  csmv convert examples/fan.csm -o fan.c --firmware --harness play.c
  csmv convert examples/peterson.cxl -o peterson.smv
  csmv convert examples/peterson.cxl -o peterson.svg")]
    Convert(ConvertArgs),
    /// Format .csm and .cxl files in place
    #[command(after_help = "Example:\n  csmv fmt --check examples")]
    Fmt(FormatArgs),
    /// Replay a saved trace on a model, and report the first step that the model cannot take
    #[command(after_help = "\
Example:
  csmv check examples/sender-receiver.cxl --format json > result.json
  csmv replay examples/sender-receiver.cxl result.json --property buffer-access")]
    Replay(ReplayArgs),
    /// Draw, check and explore the models of a folder, in a browser
    #[command(after_help = "Example:\n  csmv studio examples")]
    Studio(StudioArgs),
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Join the JSON results of a run that was split with --shard
    #[command(after_help = "\
Example:
  csmv check examples --shard 1/2 --format json > part-1.json
  csmv check examples --shard 2/2 --format json > part-2.json
  csmv merge part-1.json part-2.json --report report.html")]
    Merge(MergeArgs),
    /// Write a starter project into a folder
    #[command(after_help = "Example:\n  csmv init project\n  csmv check project")]
    Init {
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  csmv completions bash > csmv.bash")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  csmv man > csmv.1")]
    Man,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Model files and folders; `-` is an SMV model on standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Check this formula in place of the file's properties; may be repeated
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    pub formula: Vec<String>,
    /// Check only the properties with this name, where * matches anything; may be repeated
    #[arg(long, value_name = "NAME")]
    pub property: Vec<String>,
    /// The fairness assumption, for properties that do not set their own
    #[arg(long)]
    pub fairness: Option<Fairness>,
    /// Count all reachable states and deadlocks, even if the verdicts are known sooner
    #[arg(long)]
    pub count: bool,
    /// Give verdicts without counterexamples
    #[arg(long)]
    pub no_trace: bool,
    /// Show runs as sequence charts, in place of tables
    #[arg(long, conflicts_with = "no_trace")]
    pub chart: bool,
    /// Show why each true existential property holds
    #[arg(long, conflicts_with = "no_trace")]
    pub witness: bool,
    /// List each subformula with the number of reachable states that satisfy it
    #[arg(long, conflicts_with = "reduce")]
    pub explain: bool,
    /// Exit with code 1 if a property is of this kind
    #[arg(long, value_name = "WHAT")]
    pub deny: Option<Denial>,
    /// First reduce groups of machines by bisimulation, keeping what the properties observe
    #[arg(long, conflicts_with = "order")]
    pub reduce: bool,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: OutputFormat,
    /// Store results in this folder, and reuse those whose model and options are unchanged
    #[arg(long, value_name = "DIR", conflicts_with_all = ["order", "save_order"])]
    pub cache: Option<PathBuf>,
    /// Split the jobs into N parts and run only the K-th; `csmv merge` joins the results
    #[arg(long, value_name = "K/N", value_parser = shard)]
    pub shard: Option<ShardIndex>,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Args)]
pub struct ProductArgs {
    /// A model file
    pub file: PathBuf,
    /// Write the graph as a machine in .cxl or .csm, or as DOT or SVG; the extension picks the format
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Minimise the graph by bisimulation, observing only the signals of --keep
    #[arg(long, conflicts_with = "order")]
    pub reduce: bool,
    /// The signals, nodes and variables that stay observable [default: those that the properties use]
    #[arg(long, value_name = "SIGNALS", value_delimiter = ',', requires = "reduce")]
    pub keep: Vec<String>,
    /// Also merge the steps that change nothing that is kept
    #[arg(long, requires = "reduce")]
    pub stutter: bool,
    /// Reduce only the machines of this phase, to one that can be included in their place
    #[arg(long, value_name = "NAME", requires = "reduce")]
    pub phase: Option<String>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub defines: Defines,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Args)]
pub struct CompareArgs {
    /// The earlier design, or the specification
    pub old: PathBuf,
    /// The new design, or the implementation
    pub new: PathBuf,
    /// Ask only whether each behaviour of NEW is one of OLD
    #[arg(long)]
    pub refines: bool,
    /// The signals, nodes and variables that are observed [default: the signals that both emit]
    #[arg(long, value_name = "SIGNALS", value_delimiter = ',')]
    pub keep: Vec<String>,
    /// Do not observe inputs, and count repeats of one observation as one
    #[arg(long)]
    pub stutter: bool,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: OutputFormat,
    #[command(flatten)]
    pub limits: LimitArgs,
    /// Show on stderr which method decided, and the peak of BDD nodes
    #[arg(long)]
    pub stats: bool,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct LimitArgs {
    /// Give up on a result after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Give up on a result that needs more memory, as in 512M or 4G [default: 3/4 of the free memory]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl LimitArgs {
    pub fn setup(&self) -> Setup {
        Setup { timeout: self.timeout, memory: self.memory, ..Setup::default() }
    }
}

#[derive(Args)]
pub struct ConformArgs {
    /// The model
    #[arg(value_name = "FILE")]
    pub model: PathBuf,
    /// Logs as .csv, .jsonl or .vcd, and folders of them
    #[arg(required = true, value_name = "LOG")]
    pub logs: Vec<PathBuf>,
    /// The time of one step, as in 1ms, for a log that has times
    #[arg(long, value_name = "TIME", value_parser = Period::parse)]
    pub period: Option<Period>,
    /// Let each change in a log be so many steps early or late
    #[arg(long, value_name = "STEPS", default_value_t = 0)]
    pub tolerance: u32,
    /// Give a column the model's name for it, as in 'Channel 0=motor'; may be repeated
    #[arg(long, value_name = "TITLE=NAME", value_parser = renaming)]
    pub column: Vec<(String, String)>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: OutputFormat,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct CoverArgs {
    /// The model
    #[arg(value_name = "FILE")]
    pub model: PathBuf,
    /// The folder for the logs
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[command(flatten)]
    pub firmware: FirmwareArgs,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: OutputFormat,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct AnalyzeArgs {
    /// Model files and folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Make this kind of finding an error; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub deny: Vec<FindingKind>,
    /// Leave this kind of finding out; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub allow: Vec<FindingKind>,
    /// Say which of these signals are never, sometimes or always present together
    #[arg(long, value_name = "SIGNALS", value_delimiter = ',')]
    pub signals: Vec<String>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Args)]
pub struct SimulateArgs {
    /// A model file
    pub file: PathBuf,
    /// How many independent runs to make [default: the file's, or 10]
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroU64>,
    /// The model time at which each run ends [default: the file's, or 10000]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub until: Option<f64>,
    /// The model time at the start of each run that is not measured [default: the file's, or 0]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub warmup: Option<f64>,
    /// The random seed; the same seed gives the same results [default: the file's, or a new one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Add runs until the half-width of each 95% interval is at most this share of its mean, as in 1%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub precision: Option<f64>,
    /// Simulate for each value of a parameter, as in load=0.5,0.7; may be repeated
    #[arg(long, value_name = "NAME=VALUES", value_parser = ParameterValues::parse)]
    pub sweep: Vec<ParameterValues>,
    /// Split the runs into N parts and make only the K-th; `csmv merge` joins the results
    #[arg(long, value_name = "K/N", value_parser = shard, conflicts_with_all = ["precision", "plot", "trace"])]
    pub shard: Option<ShardIndex>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: SimulationFormat,
    /// Draw the measures, the latencies and the first variables, as SVG
    #[arg(long, value_name = "FILE", value_parser = svg_file)]
    pub plot: Option<PathBuf>,
    /// Save the first run, or the one with a violation, as .json for `replay` or as .vcd
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Stop after this time, and report the runs that have ended
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Give up on a model that needs more memory, as in 512M or 4G [default: 3/4 of the free memory]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SimulationFormat {
    Text,
    Json,
    Csv,
}

#[derive(Args)]
pub struct SolveArgs {
    /// Model files and folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Hand choices to an adversary: `inputs`, `schedule`, or the edges of Machine.Node; may be repeated
    #[arg(long, value_name = "CHOICES", value_delimiter = ',')]
    pub free: Vec<String>,
    /// The greatest distance between the bounds, as a share of the value
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "1e-6")]
    pub precision: f64,
    /// The same as -D
    #[arg(long, value_name = "NAME=VALUES", value_parser = ParameterValues::parse)]
    pub sweep: Vec<ParameterValues>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: MergedFormat,
    /// Draw each measure over the first varied parameter, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "shard", value_parser = svg_file)]
    pub plot: Option<PathBuf>,
    /// Keep results in this folder, and reuse those of unchanged models
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Split the jobs into N parts and run only the K-th; `csmv merge` joins the results
    #[arg(long, value_name = "K/N", value_parser = shard)]
    pub shard: Option<ShardIndex>,
    /// Stop after this time for each model, and report the bounds so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Stop where a model needs more memory, as in 512M or 4G [default: 3/4 of the free memory]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Show on stderr where the time went
    #[arg(long)]
    pub stats: bool,
    #[command(flatten)]
    pub page: ReportArgs,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct ConvertArgs {
    /// A model file, or diagrams and CXL files to join
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The file to write: .csm, .cxl, .smv, .prism, .c, .puml, .mmd, .md, .dot or .svg; for a Petri net, .gal
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// What a sequence diagram requires of the model, unless a comment in it says otherwise
    #[arg(long, default_value = "possible")]
    pub scenarios: crate::import::diagram::ScenarioMode,
    /// The fairness assumption, for properties that do not set their own
    #[arg(long)]
    pub fairness: Option<Fairness>,
    #[command(flatten)]
    pub firmware: FirmwareArgs,
    /// Also write a C program that plays the logs of `csmv cover` to the firmware
    #[arg(long, value_name = "FILE", requires = "firmware")]
    pub harness: Option<PathBuf>,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct FirmwareArgs {
    /// Treat the controller as firmware, which is deterministic and has small types and a safe state
    #[arg(long)]
    pub firmware: bool,
    /// The machines that are no part of the firmware, with commas between them
    #[arg(long, value_name = "MACHINES", value_delimiter = ',', requires = "firmware")]
    pub environment: Vec<String>,
}

#[derive(Args)]
pub struct FormatArgs {
    /// Files and folders
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Change nothing; list the files that are not formatted, and exit with 1 if there are any
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A model file
    pub file: PathBuf,
    /// The output of `check --format json`, or one property or trace from it
    pub trace: PathBuf,
    /// Also write the traces as sequence diagrams (.puml, .mmd, .md) or as a waveform (.vcd)
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Show the traces as sequence charts, in place of tables
    #[arg(long)]
    pub chart: bool,
    /// Replay only the traces of the properties with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub property: Vec<String>,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct MergeArgs {
    /// What each shard printed with --format json
    #[arg(required = true, value_name = "RESULT")]
    pub results: Vec<PathBuf>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: MergedFormat,
    #[command(flatten)]
    pub page: ReportArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum MergedFormat {
    Text,
    Json,
    /// Not for simulations
    Junit,
    /// For measures
    Csv,
}

impl From<MergedFormat> for OutputFormat {
    fn from(format: MergedFormat) -> OutputFormat {
        match format {
            MergedFormat::Text => OutputFormat::Text,
            MergedFormat::Json => OutputFormat::Json,
            MergedFormat::Junit => OutputFormat::Junit,
            MergedFormat::Csv => OutputFormat::Csv,
        }
    }
}

#[derive(Args)]
pub struct StudioArgs {
    /// A folder, or a CXL file in it to open first
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// The port to listen on, at 127.0.0.1 [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Also write the results as one HTML page, with diagrams and a player for each run
    #[arg(long, value_name = "FILE.html", value_parser = html_file)]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Defines {
    /// Set a parameter, as in N=8, or try several values, as in N=2..8 or N=2,4,8; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = ParameterValues::parse)]
    pub values: Vec<ParameterValues>,
}

impl Defines {
    /// For a command that makes one result. It is an error if a parameter has several values.
    pub fn only(&self) -> Result<crate::lang::syntax::code::Setting, crate::base::Diagnostic> {
        let single_value = |ParameterValues { name, values }: &ParameterValues| match values[..] {
            [value] => Ok((name.clone(), value)),
            _ => Err(crate::base::Diagnostic::error(format!(
                "in this command `{name}` takes one value"
            ))),
        };
        self.values.iter().map(single_value).collect()
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Limits and tuning")]
pub struct EngineArgs {
    /// Give up on a model after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Give up on a model that needs more memory, as in 512M or 4G [default: 3/4 of the free memory, divided among the running jobs]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// How states are explored [default: both ways at once; explicit for most .csv and .kripke files]
    #[arg(long)]
    pub engine: Option<EngineChoice>,
    /// How the explicit engine stores visited states [default: exact]
    #[arg(long)]
    pub store: Option<store::Kind>,
    /// Use the sweep-line method: explore in the order of this progress measure, and drop earlier states
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = progress_measure)]
    pub sweep: Option<String>,
    /// Show on stderr which engine decided what, where the time went, the peak of BDD nodes and the variable order
    #[arg(long)]
    pub stats: bool,
    /// Start from the variable order in this file, which has one name on each line, top first
    #[arg(long, value_name = "FILE")]
    pub order: Option<PathBuf>,
    /// Write the final variable order to this file
    #[arg(long, value_name = "FILE", value_parser = order_file)]
    pub save_order: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Denial {
    /// A property that holds only because its premise is never true
    Vacuous,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    Junit,
    /// Only `solve` has it.
    #[value(skip)]
    Csv,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}

impl From<PlainFormat> for OutputFormat {
    fn from(format: PlainFormat) -> OutputFormat {
        if format == PlainFormat::Json { OutputFormat::Json } else { OutputFormat::Text }
    }
}
