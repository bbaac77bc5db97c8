//! The command line's grammar and help.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::values::{
    Choice, Share, bytes, choice, html_file, order_file, progress_measure, seconds, shard, share,
    time,
};
use crate::check::analysis::Kind;
use crate::engine::explicit::store;
use crate::job::Engine;
use crate::model::Fairness;

/// Verifies systems of Concurrent State Machines
#[derive(Parser)]
#[command(
    name = "csmv",
    version,
    after_help = "\
Examples:
  csmv check examples/sender-receiver.cxl    find deadlocks and check the file's properties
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
                flag.as_ref().and_then(|own| own.strip_prefix("--"))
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
    /// Verify files, and every model under a folder; csmv.toml may give each its settings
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
  csmv product examples/alternating-bit.cxl --reduce -o protocol.cxl")]
    Product(ProductArgs),
    /// Find deadlocks and bad synchronisation, with no property written
    #[command(after_help = "\
Examples:
  csmv analyze examples/sender-receiver.cxl --signals put,process
  csmv analyze examples --deny dead-node --allow lost-signal")]
    Analyze(AnalyzeArgs),
    /// Measure a model by random runs, and watch its invariants
    #[command(after_help = "\
Examples:
  csmv simulate examples/two-servers.cxl
  csmv simulate examples/two-servers.cxl --precision 5% --seed 7
  csmv simulate examples/retransmission.cxl --sweep loss=0,0.1,0.3 --plot throughput.svg")]
    Simulate(SimulateArgs),
    /// Join UML diagrams into a model, or write a model as C, SMV, flat CXL or a drawing
    #[command(after_help = "\
Examples:
  csmv convert examples/uml/till.puml examples/uml/terminal.puml -o shop.cxl
  csmv convert shop.cxl -o shop.c
  csmv convert examples/peterson.cxl -o peterson.smv
  csmv convert examples/peterson.cxl -o peterson.svg")]
    Convert(ConvertArgs),
    /// Step through a saved trace, or say where a changed model no longer follows it
    #[command(after_help = "\
Example:
  csmv check examples/sender-receiver.cxl --format json > result.json
  csmv replay examples/sender-receiver.cxl result.json --property buffer-access")]
    Replay(ReplayArgs),
    /// Draw, check and explore the models of a folder, in a browser
    #[command(after_help = "Example:\n  csmv studio examples")]
    Studio(StudioArgs),
    /// Join the JSON results of shards into what one run would have given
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
    /// Model files and folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Check this formula in place of the file's properties; may be repeated
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    pub formula: Vec<String>,
    /// Check only the properties with this name, where * matches anything; may be repeated
    #[arg(long, value_name = "NAME")]
    pub property: Vec<String>,
    /// The runs that count, for properties that do not say so themselves
    #[arg(long)]
    pub fairness: Option<Fairness>,
    /// Always count the reachable states and deadlocks
    #[arg(long)]
    pub count: bool,
    /// Give verdicts without counterexamples
    #[arg(long)]
    pub no_trace: bool,
    /// Show why each true existential property holds
    #[arg(long, conflicts_with = "no_trace")]
    pub witness: bool,
    /// List each subformula with the number of reachable states that satisfy it
    #[arg(long, conflicts_with = "reduce")]
    pub explain: bool,
    /// Count this against a property, with exit code 1
    #[arg(long, value_name = "WHAT")]
    pub deny: Option<Denial>,
    /// Shrink groups of machines first, to what the properties can tell apart
    #[arg(long, conflicts_with = "order")]
    pub reduce: bool,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: OutputFormat,
    /// Keep results in this folder, and skip the jobs that have not changed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["order", "save_order"])]
    pub cache: Option<PathBuf>,
    /// Do only the K-th of N parts of the jobs, for `merge` to join
    #[arg(long, value_name = "K/N", value_parser = shard)]
    pub shard: Option<Share>,
    #[command(flatten)]
    pub page: Page,
    #[command(flatten)]
    pub defines: Defines,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Args)]
pub struct ProductArgs {
    /// A model file
    pub file: PathBuf,
    /// Write the graph as a CXL machine, or as DOT or SVG; the extension picks the format
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Merge the states that the kept signals cannot tell apart
    #[arg(long, conflicts_with = "order")]
    pub reduce: bool,
    /// The signals and nodes to keep [default: those that the properties use]
    #[arg(long, value_name = "SIGNALS", value_delimiter = ',', requires = "reduce")]
    pub keep: Vec<String>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub defines: Defines,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Args)]
pub struct AnalyzeArgs {
    /// Model files and folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Make this kind of finding an error; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub deny: Vec<Kind>,
    /// Leave this kind of finding out; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub allow: Vec<Kind>,
    /// Say which of these signals are never, sometimes or always present together
    #[arg(long, value_name = "SIGNALS", value_delimiter = ',')]
    pub signals: Vec<String>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub page: Page,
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
    /// When each run ends [default: the file's, or 10000]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub until: Option<f64>,
    /// How much of each run is not measured [default: the file's, or 0]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub warmup: Option<f64>,
    /// The same seed gives the same results [default: the file's, or a new one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Add runs until every interval reaches no further than this from its mean, as in 1%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub precision: Option<f64>,
    /// Simulate for each value of a parameter, as in load=0.5,0.7; may be repeated
    #[arg(long, value_name = "NAME=VALUES", value_parser = choice)]
    pub sweep: Vec<Choice>,
    /// Make only the K-th of N parts of the runs, for `merge` to join
    #[arg(long, value_name = "K/N", value_parser = shard, conflicts_with_all = ["precision", "plot", "trace"])]
    pub shard: Option<Share>,
    /// How results are written to stdout
    #[arg(long, default_value = "text")]
    pub format: SimulationFormat,
    /// Draw the measures, the latencies and the first variables, as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// Save the first run, or the one with a violation, as .json for `replay` or as .vcd
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Report the runs that have ended after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[command(flatten)]
    pub page: Page,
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
pub struct ConvertArgs {
    /// A model file, or diagrams and CXL files to join
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The file to write: .cxl, .smv, .c, .puml, .mmd, .md, .dot or .svg
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// What a sequence diagram demands, unless it says so itself
    #[arg(long, default_value = "possible")]
    pub scenarios: crate::import::diagram::Demand,
    /// The runs that count, for properties that do not say so themselves
    #[arg(long)]
    pub fairness: Option<Fairness>,
    #[command(flatten)]
    pub defines: Defines,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A model file
    pub file: PathBuf,
    /// The output of `check --format json`, or one property or trace from it
    pub trace: PathBuf,
    /// Also write the traces as sequence diagrams: .puml, .mmd or .md
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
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
    pub page: Page,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum MergedFormat {
    Text,
    Json,
    /// For checks
    Junit,
    /// For simulations
    Csv,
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
pub struct Page {
    /// Also write the results as one HTML page, with diagrams and a player for each run
    #[arg(long, value_name = "FILE.html", value_parser = html_file)]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Defines {
    /// Set a parameter, as in N=8, or try several values, as in N=2..8 or N=2,4,8; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = choice)]
    pub values: Vec<Choice>,
}

impl Defines {
    /// For a command that makes one result.
    pub fn only(&self) -> Result<crate::lang::syntax::code::Setting, crate::base::Diagnostic> {
        let one = |(name, values): &Choice| match values[..] {
            [value] => Ok((name.clone(), value)),
            _ => Err(crate::base::Diagnostic::error(format!("here `{name}` takes one value"))),
        };
        self.values.iter().map(one).collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits and tuning")]
pub struct EngineArgs {
    /// Give up on a model after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Give up on a model that needs more memory, as in 512M or 4G [default: a share of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// How states are explored [default: symbolic, or for most graphs explicit]
    #[arg(long)]
    pub engine: Option<Engine>,
    /// How the explicit engine remembers states [default: exact]
    #[arg(long)]
    pub store: Option<store::Kind>,
    /// Explore by this rising measure of progress, and forget the states behind it
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = progress_measure)]
    pub sweep: Option<String>,
    /// Show on stderr where the time went, the peak of BDD nodes and the variable order
    #[arg(long)]
    pub stats: bool,
    /// Start from the variable order in this file: a name to a line, top first
    #[arg(long, value_name = "FILE")]
    pub order: Option<PathBuf>,
    /// Write the final variable order to this file
    #[arg(long, value_name = "FILE", value_parser = order_file)]
    pub save_order: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Denial {
    /// It holds only because its premise is never true
    Vacuous,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    Junit,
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
