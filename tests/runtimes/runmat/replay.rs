//! In place of a VM: logs each line as RunMat would.

pub fn run(source: &str) {
    for line in source.lines() {
        log::debug!(target: "runmat_vm::interpreter::debug", "{line}");
    }
}
