//! Seeded random Petri nets, as PNML and with a direct interpreter that tries every binding.

use std::collections::BTreeMap;

use super::random::TestRng;
use super::reference_graph::combinations;

/// The classes are a cyclic enumeration, a range from -1, and a partition of the first into its even
/// and its odd values.
const PARTS: usize = 2;
const VARIABLES: [(&str, &[usize]); 6] =
    [("a", &[0]), ("b", &[0]), ("i", &[1]), ("j", &[1]), ("part", &[PARTS]), ("pair", &[0, 1])];
const COMPARISONS: [&str; 6] =
    ["equality", "inequality", "lessthan", "lessthanorequal", "greaterthan", "greaterthanorequal"];

type Colour = Vec<usize>;
/// By variable. One that is not used has no components.
type Binding = Vec<Colour>;
type Tokens = BTreeMap<Colour, i64>;
/// The places that have tokens, by the names that the reader should give them.
pub type Marking = BTreeMap<String, i64>;

enum Term {
    Constant(usize, usize),
    Variable(usize),
    All(Vec<usize>),
    /// The values of the first class in one part.
    Members(usize),
    Times(i64, Box<Term>),
    /// By its name in PNML.
    Apply(&'static str, Vec<Term>),
}

struct Place {
    sort: Vec<usize>,
    marking: Term,
    capacity: Option<i64>,
}

struct Arc {
    place: usize,
    /// `output`, or the type of an arc from the place.
    kind: &'static str,
    term: Term,
}

pub struct RandomNet {
    is_coloured: bool,
    sizes: [usize; 3],
    places: Vec<Place>,
    transitions: Vec<(Option<Term>, Vec<Arc>)>,
}

/// A transition in a binding that meets its guard.
pub struct Firing {
    pub transition: usize,
    pub label: String,
    /// By the kind of arc.
    arcs: BTreeMap<&'static str, Marking>,
    capacities: Marking,
}

impl RandomNet {
    pub fn new(seed: u64, is_coloured: bool) -> RandomNet {
        let rng = &mut TestRng::new(seed);
        let sizes = [2 + rng.below(2), 1 + rng.below(3), 2];
        let mut net = RandomNet { is_coloured, sizes, places: Vec::new(), transitions: Vec::new() };
        for _ in 0..2 + rng.below(3) {
            let sorts: [&[usize]; 7] = [&[], &[0], &[0], &[1], &[PARTS], &[0, 1], &[0, 0]];
            let sort = if is_coloured { rng.one_of(&sorts).to_vec() } else { Vec::new() };
            let marking = Term::Times(
                rng.one_of(&[0, 1, 1, 2]),
                Box::new(net.multiset(rng, &sort, false, 1)),
            );
            let capacity = (!is_coloured && rng.one_in(8)).then_some(4);
            net.places.push(Place { sort, marking, capacity });
        }
        for _ in 0..1 + rng.below(4) {
            let guard = (is_coloured && rng.one_in(2)).then(|| net.condition(rng, 2));
            let mut kinds = vec!["normal"; rng.one_of(&[0, 1, 1, 1, 1, 2, 2, 3])];
            kinds.extend(vec!["output"; rng.one_of(&[0, 1, 1, 2])]);
            let special = &["read", "inhibitor", "reset"][..if is_coloured { 1 } else { 3 }];
            kinds.extend(special.iter().filter(|_| rng.one_in(5)));
            let arc = |kind| {
                let place = rng.below(net.places.len());
                Arc { place, kind, term: net.multiset(rng, &net.places[place].sort, true, 2) }
            };
            let arcs = kinds.into_iter().map(arc).collect();
            net.transitions.push((guard, arcs));
        }
        net
    }

    fn colour(&self, rng: &mut TestRng, sort: &[usize], has_variables: bool) -> Term {
        let fitting = Vec::from_iter((0..VARIABLES.len()).filter(|&at| VARIABLES[at].1 == sort));
        match (sort, rng.below(6)) {
            (_, 0..3) if has_variables && !fitting.is_empty() => {
                Term::Variable(rng.one_of(&fitting))
            }
            ([], _) => Term::Apply("dotconstant", Vec::new()),
            ([0], 3 | 4) => Term::Apply(
                rng.one_of(&["successor", "predecessor"]),
                vec![self.colour(rng, sort, has_variables)],
            ),
            ([PARTS], 3 | 4) => {
                Term::Apply("partitionelementof", vec![self.colour(rng, &[0], has_variables)])
            }
            (&[class], _) => Term::Constant(class, rng.below(self.sizes[class])),
            _ => Term::Apply(
                "tuple",
                sort.chunks(1).map(|class| self.colour(rng, class, has_variables)).collect(),
            ),
        }
    }

    fn multiset(
        &self,
        rng: &mut TestRng,
        sort: &[usize],
        has_variables: bool,
        depth: usize,
    ) -> Term {
        let inner = |rng: &mut TestRng, sort| self.multiset(rng, sort, has_variables, depth - 1);
        match if depth == 0 { rng.below(5) } else { rng.below(10) } {
            _ if !self.is_coloured => {
                Term::Times(rng.one_of(&[1, 1, 2]), Box::new(self.colour(rng, sort, false)))
            }
            0 => Term::All(sort.to_vec()),
            1..5 if !has_variables => Term::All(sort.to_vec()),
            5 => Term::Times(rng.below(3) as i64, Box::new(inner(rng, sort))),
            6 => Term::Apply("add", vec![inner(rng, sort), inner(rng, sort)]),
            7 => Term::Apply("subtract", (0..2 + rng.below(2)).map(|_| inner(rng, sort)).collect()),
            8 if sort == [0] => Term::Members(rng.below(2)),
            8 | 9 if sort.len() > 1 => {
                Term::Apply("tuple", sort.chunks(1).map(|class| inner(rng, class)).collect())
            }
            _ => self.colour(rng, sort, has_variables),
        }
    }

    fn condition(&self, rng: &mut TestRng, depth: usize) -> Term {
        if depth > 0 && rng.one_in(2) {
            let operator = rng.one_of(&["and", "and", "or", "imply", "not"]);
            let operands =
                (0..if operator == "not" { 1 } else { 2 }).map(|_| self.condition(rng, depth - 1));
            return Term::Apply(operator, operands.collect());
        }
        let sort = rng.one_of(&VARIABLES).1;
        let operator = rng.one_of(&COMPARISONS[..if sort.len() > 1 { 2 } else { 6 }]);
        let operator = rng.one_of(&[operator, operator, "equality"]);
        Term::Apply(operator, vec![self.colour(rng, sort, true), self.colour(rng, sort, true)])
    }

    pub fn pnml(&self) -> String {
        let label = |coloured: &str, plain: &str, term: &Term| match self.is_coloured {
            true => structure(coloured, &self.xml(term)),
            false => format!(
                "<{plain}><text>{}</text></{plain}>",
                self.tokens(term, &Vec::new()).values().sum::<i64>()
            ),
        };
        let mut xml = String::from("<pnml>\n<net id=\"n\">\n<page id=\"g\">\n");
        for (number, Place { sort, marking, capacity }) in self.places.iter().enumerate() {
            xml += &format!(
                "<place id=\"p{number}\">{}",
                label("hlinitialMarking", "initialMarking", marking)
            );
            xml.extend(self.is_coloured.then(|| structure("type", &sort_xml(sort))));
            xml.extend(capacity.map(|most| format!("<capacity><value>{most}</value></capacity>")));
            xml += "</place>\n";
        }
        for (number, (guard, arcs)) in self.transitions.iter().enumerate() {
            let guard = guard.as_ref().map(|guard| structure("condition", &self.xml(guard)));
            xml += &format!(
                "<transition id=\"t{number}\">{}</transition>\n",
                guard.unwrap_or_default()
            );
            for Arc { place, kind, term } in arcs {
                let head = match *kind {
                    "output" => format!("source=\"t{number}\" target=\"p{place}\">"),
                    _ => {
                        format!("source=\"p{place}\" target=\"t{number}\"><type value=\"{kind}\"/>")
                    }
                };
                xml +=
                    &format!("<arc {head}{}</arc>\n", label("hlinscription", "inscription", term));
            }
        }
        xml + "</page>\n" + &structure("declaration", &self.declarations()) + "\n</net>\n</pnml>\n"
    }

    fn range(&self) -> String {
        format!("<finiteintrange start=\"-1\" end=\"{}\"/>", self.sizes[1] as i64 - 2)
    }

    fn declarations(&self) -> String {
        let constants = String::from_iter(
            (0..self.sizes[0])
                .map(|value| format!("<feconstant id=\"c0v{value}\" name=\"v{value}\"/>")),
        );
        let parts = String::from_iter((0..2).map(|part| {
            let members =
                (part..self.sizes[0]).step_by(2).map(|value| self.xml(&Term::Constant(0, value)));
            format!(
                "<partitionelement id=\"c2v{part}\" name=\"v{part}\">{}</partitionelement>",
                String::from_iter(members)
            )
        }));
        let variables = VARIABLES.map(|(name, sort)| {
            format!("<variabledecl id=\"{name}\">{}</variabledecl>\n", sort_xml(sort))
        });
        format!(
            "<declarations>\n{}<partition id=\"c2\">{}{parts}</partition>\n<namedsort id=\"c1\">{}</namedsort>\n\
             <namedsort id=\"c0\"><cyclicenumeration>{constants}</cyclicenumeration></namedsort>\n</declarations>",
            variables.concat(),
            sort_xml(&[0]),
            self.range()
        )
    }

    fn xml(&self, term: &Term) -> String {
        let subterm = |term: &Term| format!("<subterm>{}</subterm>", self.xml(term));
        match term {
            Term::Constant(1, value) => {
                format!(
                    "<finiteintrangeconstant value=\"{}\">{}</finiteintrangeconstant>",
                    text(1, *value),
                    self.range()
                )
            }
            Term::Constant(class, value) => {
                format!("<useroperator declaration=\"c{class}v{value}\"/>")
            }
            Term::Members(part) => self.xml(&Term::Constant(PARTS, *part)),
            Term::Variable(at) => format!("<variable refvariable=\"{}\"/>", VARIABLES[*at].0),
            Term::All(sort) => format!("<all>{}</all>", sort_xml(sort)),
            Term::Times(factor, term) => {
                format!(
                    "<numberof><subterm><numberconstant value=\"{factor}\"/></subterm>{}</numberof>",
                    subterm(term)
                )
            }
            Term::Apply(name, operands) => {
                let attribute =
                    if *name == "partitionelementof" { " refpartition=\"c2\"" } else { "" };
                format!(
                    "<{name}{attribute}>{}</{name}>",
                    String::from_iter(operands.iter().map(subterm))
                )
            }
        }
    }

    fn colours(&self, sort: &[usize]) -> Vec<Colour> {
        combinations(sort.iter().map(|&class| (0..self.sizes[class]).collect()))
    }

    /// A colour counts as one token of it.
    fn tokens(&self, term: &Term, binding: &Binding) -> Tokens {
        let ones = |colours: Vec<Colour>| colours.into_iter().map(|colour| (colour, 1)).collect();
        let (name, operands) = match term {
            Term::Constant(_, value) => return ones(vec![vec![*value]]),
            Term::Variable(at) => return ones(vec![binding[*at].clone()]),
            Term::All(sort) => return ones(self.colours(sort)),
            Term::Members(part) => {
                return ones((*part..self.sizes[0]).step_by(2).map(|value| vec![value]).collect());
            }
            Term::Times(factor, term) => {
                return self
                    .tokens(term, binding)
                    .into_iter()
                    .map(|(colour, count)| (colour, count * factor))
                    .collect();
            }
            Term::Apply(name, operands) => {
                (*name, operands.iter().map(|operand| self.tokens(operand, binding)))
            }
        };
        let operands = Vec::from_iter(operands);
        let (value, size) = (|| operands[0].keys().next().unwrap()[0], self.sizes[0]);
        match name {
            "successor" => ones(vec![vec![(value() + 1) % size]]),
            "predecessor" => ones(vec![vec![(value() + size - 1) % size]]),
            "partitionelementof" => ones(vec![vec![value() % 2]]),
            "add" | "subtract" => {
                let mut result = operands[0].clone();
                for (colour, count) in operands[1..].iter().flatten() {
                    let own = result.entry(colour.clone()).or_default();
                    *own = if name == "add" { *own + count } else { (*own - count).max(0) };
                }
                result
            }
            _ => combinations(operands.into_iter().map(Vec::from_iter))
                .into_iter()
                .map(|parts| {
                    (
                        parts.iter().flat_map(|part| part.0.clone()).collect(),
                        parts.iter().map(|part| part.1).product(),
                    )
                })
                .collect(),
        }
    }

    fn holds(&self, guard: &Term, binding: &Binding) -> bool {
        let Term::Apply(name, operands) = guard else { unreachable!() };
        let holds = |at: usize| self.holds(&operands[at], binding);
        let order = || self.tokens(&operands[0], binding).cmp(&self.tokens(&operands[1], binding));
        match *name {
            "not" => !holds(0),
            "and" => holds(0) && holds(1),
            "or" => holds(0) || holds(1),
            "imply" => !holds(0) || holds(1),
            "equality" => order().is_eq(),
            "inequality" => order().is_ne(),
            "lessthan" => order().is_lt(),
            "lessthanorequal" => order().is_le(),
            "greaterthan" => order().is_gt(),
            _ => order().is_ge(),
        }
    }

    fn add_tokens(&self, place: usize, term: &Term, binding: &Binding, marking: &mut Marking) {
        for (colour, count) in self.tokens(term, binding).into_iter().filter(|token| token.1 > 0) {
            let indices = self.places[place]
                .sort
                .iter()
                .zip(colour)
                .map(|(&class, value)| format!("[{}]", text(class, value)));
            *marking.entry(format!("p{place}{}", String::from_iter(indices))).or_default() += count;
        }
    }

    pub fn initial(&self) -> Marking {
        let mut marking = Marking::new();
        for (number, place) in self.places.iter().enumerate() {
            self.add_tokens(number, &place.marking, &Vec::new(), &mut marking);
        }
        marking
    }

    pub fn firings(&self) -> Vec<Firing> {
        let capacities = self
            .places
            .iter()
            .enumerate()
            .filter_map(|(number, place)| Some((format!("p{number}"), place.capacity?)));
        let (capacities, mut firings) = (Marking::from_iter(capacities), Vec::new());
        for (transition, (guard, written)) in self.transitions.iter().enumerate() {
            let xml = String::from_iter(
                guard.iter().chain(written.iter().map(|arc| &arc.term)).map(|term| self.xml(term)),
            );
            let used = VARIABLES.map(|(name, sort)| {
                if xml.contains(&format!("refvariable=\"{name}\"")) { sort } else { &[] }
            });
            for binding in combinations(used.iter().map(|sort| self.colours(sort))) {
                if guard.as_ref().is_none_or(|guard| self.holds(guard, &binding)) {
                    let mut arcs = BTreeMap::new();
                    for Arc { place, kind, term } in written {
                        self.add_tokens(*place, term, &binding, arcs.entry(*kind).or_default());
                    }
                    let label = format!("t{transition}{}", binding_text(&binding));
                    firings.push(Firing {
                        transition,
                        label,
                        arcs,
                        capacities: capacities.clone(),
                    });
                }
            }
        }
        firings
    }
}

impl Firing {
    /// The next marking, if it is enabled.
    pub fn after(&self, marking: &Marking) -> Option<Marking> {
        let arcs = |kind: &str| self.arcs.get(kind).into_iter().flatten();
        let has =
            |(place, count): (&String, &i64)| marking.get(place).is_some_and(|own| own >= count);
        if !arcs("normal").chain(arcs("read")).all(has) || arcs("inhibitor").any(has) {
            return None;
        }
        let mut next = marking.clone();
        arcs("normal").for_each(|(place, count)| *next.get_mut(place).unwrap() -= count);
        arcs("reset").for_each(|(place, _)| _ = next.remove(place));
        arcs("output").for_each(|(place, count)| *next.entry(place.clone()).or_default() += count);
        next.retain(|_, count| *count > 0);
        let fits = self.capacities.iter().all(|(place, most)| next.get(place) <= Some(most));
        fits.then_some(next)
    }
}

fn structure(label: &str, inside: &str) -> String {
    format!("<{label}><structure>{inside}</structure></{label}>")
}

fn sort_xml(sort: &[usize]) -> String {
    match sort {
        [] => "<dot/>".to_owned(),
        [class] => format!("<usersort declaration=\"c{class}\"/>"),
        _ => format!(
            "<productsort>{}</productsort>",
            String::from_iter(sort.chunks(1).map(sort_xml))
        ),
    }
}

fn text(class: usize, value: usize) -> String {
    if class == 1 { (value as i64 - 1).to_string() } else { format!("v{value}") }
}

fn binding_text(binding: &Binding) -> String {
    let values =
        VARIABLES.iter().zip(binding).filter_map(|((name, sort), colour)| match colour[..] {
            [] => None,
            [only] => Some(format!("{name}={}", text(sort[0], only))),
            _ => Some(format!("{name}=({}, {})", text(0, colour[0]), text(1, colour[1]))),
        });
    let values = Vec::from_iter(values);
    if values.is_empty() { String::new() } else { format!("({})", values.join(", ")) }
}
