//! Runs the script that each line of input names: see Target in harness.py. With the argument
//! `bridge` it loads the bridge, and with `print` a logger that prints the VM's records.

use std::{env, fs, io, thread};

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("runmat_vm")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            eprintln!("{}", record.args());
        }
    }

    fn flush(&self) {}
}

fn serve() {
    println!("ready");
    for path in io::stdin().lines() {
        let source = fs::read_to_string(path.unwrap()).unwrap();
        tensortrace_runmat::batched(|| vm::run(&source));
        println!("done");
    }
}

fn main() {
    let given = |wanted| env::args().any(|word| word == wanted);

    // Otherwise RunMat times both sides to choose which tensors go to the GPU.
    env::set_var("RUNMAT_ACCEL_AUTO_OFFLOAD", "0");
    if given("bridge") {
        tensortrace_runmat::install(given("print").then(|| Box::new(Printer) as _)).unwrap();
    } else {
        log::set_logger(&Printer).unwrap();
        log::set_max_level(log::LevelFilter::Debug);
    }
    let interpreter = thread::Builder::new().stack_size(64 << 20).spawn(serve);
    interpreter.unwrap().join().unwrap();
}
