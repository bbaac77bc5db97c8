//! The words of `.csm`, with the element or attribute that each stands for.

use super::grammar::Rule;

/// What an attribute holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The declared name of a machine, a node, a signal or the like.
    Name,
    Names,
    /// An identifier, or one of a few fixed words.
    Word,
    /// A name that has no indices.
    Title,
    Path,
    Formula,
    /// An expression, a range or a type. These are the same in both notations.
    Code,
    /// The value of a template's parameter: a guard, or code.
    Argument,
    Action,
    /// A list in parentheses.
    Listed,
    /// A list in braces.
    Values,
    /// The attributes `x` and `y`.
    Position,
    /// The keyword alone gives the attribute this value.
    Flag(&'static str),
    /// The keyword only separates.
    Punctuation,
}

pub struct Clause {
    pub keyword: &'static str,
    pub attribute: &'static str,
    pub kind: Kind,
    /// What follows the keyword, for a message.
    pub needs: &'static str,
}

pub struct Form {
    pub element: &'static str,
    /// Empty where the declaration starts with none.
    pub keyword: &'static str,
    pub(super) rule: Rule,
    /// Whether it may have a `name` with a colon, before its head.
    pub has_label: bool,
    /// The attributes that need no keyword, in their order.
    pub head: &'static [(&'static str, Kind)],
    /// In the order in which they are written.
    pub clauses: &'static [Clause],
    pub example: &'static str,
}

const fn clause(
    keyword: &'static str,
    attribute: &'static str,
    kind: Kind,
    needs: &'static str,
) -> Clause {
    Clause { keyword, attribute, kind, needs }
}

const fn flag(keyword: &'static str, attribute: &'static str, value: &'static str) -> Clause {
    clause(keyword, attribute, Kind::Flag(value), "")
}

const fn condition(keyword: &'static str) -> Clause {
    clause(keyword, keyword, Kind::Formula, "a condition")
}

const fn number(keyword: &'static str) -> Clause {
    clause(keyword, keyword, Kind::Code, "a number")
}

const fn form(
    element: &'static str,
    rule: Rule,
    head: &'static [(&'static str, Kind)],
    clauses: &'static [Clause],
    example: &'static str,
) -> Form {
    Form { element, keyword: element, rule, has_label: false, head, clauses, example }
}

const NAME: &[(&str, Kind)] = &[("name", Kind::Name)];
const IDENTIFIER: &[(&str, Kind)] = &[("name", Kind::Word)];
const TYPE: Clause = clause(":", "type", Kind::Code, "a type");
const FAIRNESS: Clause = clause("fairness", "fairness", Kind::Word, "`strong`, `none` or `global`");
const EXPECT: Clause = clause("expect", "expect", Kind::Word, "`holds` or `fails`");

pub const SYSTEM: Form = Form {
    keyword: "system",
    ..form(
        "cxl",
        Rule::system,
        &[("name", Kind::Title)],
        &[
            flag("interleaved", "schedule", "interleaved"),
            flag("lockstep", "schedule", "lockstep"),
            flag("continuous", "time", "continuous"),
            FAIRNESS,
            clause("version", "version", Kind::Word, "a number"),
        ],
        "system pump interleaved",
    )
};

pub const EDGE: Form = Form {
    keyword: "",
    has_label: true,
    ..form(
        "edge",
        Rule::edge,
        &[("from", Kind::Name)],
        &[
            clause("->", "to", Kind::Name, "a node"),
            clause("for", "for", Kind::Code, "a name, `in` and a type"),
            condition("where"),
            flag("else", "guard", "else"),
            clause("when", "guard", Kind::Formula, "a condition"),
            clause("send", "send", Kind::Code, "a channel and its values"),
            clause("receive", "receive", Kind::Code, "a channel and its variables"),
            flag("interrupt", "interrupt", "true"),
            number("priority"),
            number("weight"),
            clause("fair", "fair", Kind::Word, "`strong`, `weak` or `none`"),
            clause("do", "do", Kind::Action, "statements in braces"),
        ],
        "start: Idle -> Busy when request do { tries = 0; }",
    )
};

pub const FUNCTION: Form = Form {
    keyword: "",
    ..form("function", Rule::function, &[], &[], "int twice(int x) { return 2 * x; }")
};

pub const FIELD: Form =
    Form { keyword: "", ..form("field", Rule::field, IDENTIFIER, &[TYPE], "seq: 0..3") };

/// A `bind` between the parentheses of an instance.
pub const ARGUMENT: Form = Form {
    keyword: "",
    ..form(
        "bind",
        Rule::argument,
        IDENTIFIER,
        &[clause(":", "value", Kind::Argument, "a value")],
        "clients: 3",
    )
};

pub const FORMS: &[Form] = &[
    SYSTEM,
    form("include", Rule::include, &[("href", Kind::Path)], &[], "include \"parts.csm\""),
    form(
        "param",
        Rule::param,
        IDENTIFIER,
        &[clause("=", "value", Kind::Code, "a number")],
        "param N = 3",
    ),
    form(
        "type",
        Rule::type_alias,
        IDENTIFIER,
        &[clause("=", "is", Kind::Code, "a type")],
        "type Seq = 0..3",
    ),
    form(
        "enum",
        Rule::enumeration,
        &[("name", Kind::Word), ("values", Kind::Values)],
        &[],
        "enum Colour { White, Red }",
    ),
    form("record", Rule::record, IDENTIFIER, &[], "record Frame { seq: 0..3, last: bool }"),
    form(
        "var",
        Rule::variable,
        NAME,
        &[TYPE, number("min"), number("max"), clause("=", "init", Kind::Code, "a value")],
        "var tries: 0..3 = 1",
    ),
    form("clock", Rule::clock, NAME, &[number("size")], "clock x"),
    form(
        "chan",
        Rule::channel,
        &[("name", Kind::Name), ("type", Kind::Listed)],
        &[],
        "chan link(0..3)",
    ),
    form(
        "input",
        Rule::input,
        NAME,
        &[
            TYPE,
            number("probability"),
            number("every"),
            clause("distribution", "distribution", Kind::Code, "an expression"),
        ],
        "input press",
    ),
    form("assume", Rule::assume, &[("guard", Kind::Formula)], &[], "assume !(up && down)"),
    form("fair", Rule::fair, &[("guard", Kind::Formula)], &[condition("if")], "fair ack if send"),
    form(
        "machine",
        Rule::machine,
        NAME,
        &[
            clause("initial", "initial", Kind::Names, "a node"),
            clause("otherwise", "otherwise", Kind::Word, "`stay` or `error`"),
        ],
        "machine Lamp { node Off }",
    ),
    form(
        "node",
        Rule::node,
        NAME,
        &[
            clause("emits", "out", Kind::Names, "signals, with commas between them"),
            clause("delay", "delay", Kind::Code, "a time or a range"),
            condition("invariant"),
            flag("final", "final", "true"),
            flag("safe", "safe", "true"),
            clause("at", "x", Kind::Position, "two numbers, with a comma between them"),
            clause("entry", "entry", Kind::Action, "statements in braces"),
        ],
        "node Wait emits busy, red delay 1..3",
    ),
    form(
        "template",
        Rule::template,
        &[("name", Kind::Title), ("params", Kind::Listed)],
        &[],
        "template link(send, deliver) { }",
    ),
    form(
        "instance",
        Rule::instance,
        NAME,
        &[clause("=", "template", Kind::Title, "a template")],
        "instance Up = link(send: a, deliver: b)",
    ),
    form(
        "bind",
        Rule::bind,
        IDENTIFIER,
        &[clause("=", "value", Kind::Argument, "a value")],
        "bind clients = 3",
    ),
    form(
        "for",
        Rule::for_loop,
        &[("var", Kind::Word)],
        &[clause("in", "in", Kind::Code, "a range or a type")],
        "for i in 0..N-1 { }",
    ),
    form("if", Rule::if_block, &[("test", Kind::Code)], &[], "if N > 2 { }"),
    form("else", Rule::else_block, &[], &[], "else { }"),
    Form {
        has_label: true,
        ..form(
            "property",
            Rule::property,
            &[("formula", Kind::Formula)],
            &[FAIRNESS, EXPECT],
            "property served: AG (request -> AF grant)",
        )
    },
    Form {
        has_label: true,
        ..form(
            "exclusive",
            Rule::exclusive,
            &[("signals", Kind::Names)],
            &[EXPECT],
            "exclusive mutex: busy[*]",
        )
    },
    Form {
        has_label: true,
        ..form(
            "require",
            Rule::require,
            &[("pattern", Kind::Word), ("guard", Kind::Formula)],
            &[
                condition("if"),
                condition("first"),
                condition("then"),
                number("within"),
                condition("after"),
                condition("before"),
                condition("until"),
                FAIRNESS,
                EXPECT,
            ],
            "require prompt: response if press then ring within 1",
        )
    },
    form(
        "deadlock",
        Rule::deadlock,
        &[],
        &[EXPECT, clause("check", "check", Kind::Word, "`true` or `false`")],
        "deadlock expect fails",
    ),
    form(
        "phase",
        Rule::phase,
        NAME,
        &[
            clause(":", "machines", Kind::Names, "machines"),
            clause("assuming", "assume", Kind::Formula, "a guard"),
        ],
        "phase Link: Sender, Channel",
    ),
    form(
        "measure",
        Rule::measure,
        NAME,
        &[
            clause(":", "", Kind::Punctuation, "what to measure"),
            condition("average"),
            condition("rate"),
            condition("count"),
            condition("time-to"),
            condition("probability"),
            condition("latency"),
            condition("to"),
            condition("cancel"),
            number("at-least"),
            number("at-most"),
        ],
        "measure load: average busy",
    ),
    Form {
        has_label: true,
        ..form(
            "compute",
            Rule::compute,
            &[],
            &[condition("min"), condition("max"), condition("to")],
            "compute worst: max request to grant",
        )
    },
    form(
        "simulation",
        Rule::simulation,
        &[],
        &[number("runs"), number("until"), number("warmup"), number("seed")],
        "simulation runs 20 until 1000",
    ),
    EDGE,
    FUNCTION,
    FIELD,
];

impl Form {
    pub fn of(element: &str) -> Option<&'static Form> {
        FORMS.iter().find(|form| form.element == element)
    }

    pub fn kind_of(&self, attribute: &str) -> Option<Kind> {
        let clauses = self.clauses.iter().rev().map(|clause| (clause.attribute, clause.kind));
        let label = self.has_label.then_some(("name", Kind::Name));
        let mut all = self.head.iter().copied().chain(clauses).chain(label);
        all.find(|(name, _)| *name == attribute).map(|(_, kind)| kind)
    }

    /// The keywords of its clauses that are words.
    pub fn clause_words(&self) -> impl Iterator<Item = &'static str> {
        let keywords = self.clauses.iter().map(|clause| clause.keyword);
        keywords.filter(|keyword| keyword.starts_with(char::is_alphabetic))
    }
}

/// The words that start a declaration.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    FORMS.iter().map(|form| form.keyword).filter(|keyword| !keyword.is_empty())
}
