//! Writes a model or a run in another notation: C, SMV, diagrams, pictures and VCD.

pub mod c;
pub mod diagram;
pub mod picture;
pub mod sequence_chart;
pub mod smv;
pub mod vcd;
