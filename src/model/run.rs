//! A run as bits. Engines find runs in this form, and replay turns them into traces.

/// The values of a state's bits, or of the inputs'.
pub type Bits = Vec<bool>;

/// States, and the inputs of the step that leaves each. Without a loop the last state has no step.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub states: Vec<Bits>,
    pub inputs: Vec<Bits>,
    /// The state that the last step leads to.
    pub loop_to: Option<usize>,
}

impl Run {
    pub fn at(state: Bits) -> Run {
        Run { states: vec![state], ..Run::default() }
    }

    pub fn last(&self) -> &Bits {
        &self.states[self.states.len() - 1]
    }

    pub fn push(&mut self, inputs: Bits, state: Bits) {
        self.inputs.push(inputs);
        self.states.push(state);
    }

    /// Goes on with `rest`, which starts where this run ends.
    pub fn append(&mut self, rest: Run) {
        self.states.pop();
        self.loop_to = rest.loop_to.map(|index| index + self.states.len());
        self.states.extend(rest.states);
        self.inputs.extend(rest.inputs);
    }
}
