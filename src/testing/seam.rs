//! Marks each place where the simulator stands in for the machine. Outside tests it is nothing.

/// If this thread runs a simulation, returns the expression, in which `world` is that simulation.
macro_rules! seam {
    (|$world:ident| $instead:expr) => {
        #[cfg(test)]
        if let Some($world) = $crate::testing::simulation::World::current() {
            return $instead;
        }
    };
}
pub(crate) use seam;
