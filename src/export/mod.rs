//! Writes a model or a run in another notation: C, SMV, GAL, diagrams, pictures and VCD.

pub mod c;
pub mod diagram;
pub mod gal;
pub mod picture;
pub mod prism;
pub mod sequence_chart;
pub mod smv;
pub mod vcd;
