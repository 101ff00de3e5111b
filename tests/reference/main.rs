//! Differential tests of the engine against the reference model in `sim/reference`, and tests of the model's interface.

mod differential;
mod interface;
mod playouts;
mod records;
#[cfg(madsim)]
mod simulator;
