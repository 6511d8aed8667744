//! Lets tensortrace show the variables and builtin calls of RunMat's VM.
//!
//! ```
//! tensortrace_runmat::install(None).expect("another logger is installed");
//! ```
//!
//! The VM reports these through the `log` crate when its debug flags are set. This crate sets the
//! flags and is the logger. It formats nothing until a tracer attaches.

mod message;
mod probes;

pub use probes::batched;

use log::{LevelFilter, Log, Metadata, Record, SetLoggerError};
use message::{format_up_to, Access, Call, Message, HEAD_BYTES};
use probes::{c_text, Item, Kind};
use std::cell::Cell;
use std::env;
use std::ffi::CString;
use std::fmt::Arguments;

/// Calls are traced by default, and each spells out its last argument.
const MAX_MESSAGE_BYTES: usize = 4 << 10;
const MAX_VALUE_BYTES: usize = 1 << 20;

thread_local! {
    /// The VM logs a stored tensor's value and then its shape. Together they make one event.
    static AWAITING_SHAPE: Cell<Option<(Access, CString)>> = const { Cell::new(None) };
}

/// Becomes the process's logger, and passes every record on to `next`, if there is one.
///
/// Call it first in `main`: it sets environment variables, which the VM reads only once.
pub fn install(next: Option<Box<dyn Log>>) -> Result<(), SetLoggerError> {
    log::set_boxed_logger(Box::new(Bridge { next }))?;
    log::set_max_level(log::max_level().max(LevelFilter::Debug));
    env::set_var("RUNMAT_DEBUG_INDEX", "1");
    env::set_var("RUNMAT_DEBUG_STACK", "1");
    env::set_var("RUNMAT_DEBUG_STORE_VAR", "*");
    Ok(())
}

struct Bridge {
    next: Option<Box<dyn Log>>,
}

impl Bridge {
    fn next_for(&self, metadata: &Metadata) -> Option<&dyn Log> {
        self.next.as_deref().filter(|next| next.enabled(metadata))
    }
}

impl Log for Bridge {
    fn enabled(&self, metadata: &Metadata) -> bool {
        is_traced(metadata) || self.next_for(metadata).is_some()
    }

    fn log(&self, record: &Record) {
        if is_traced(record.metadata()) {
            trace(record.args());
        }
        if let Some(next) = self.next_for(record.metadata()) {
            next.log(record);
        }
    }

    fn flush(&self) {
        if let Some(next) = &self.next {
            next.flush();
        }
    }
}

fn is_traced(metadata: &Metadata) -> bool {
    probes::listening()
        && metadata
            .target()
            .starts_with("runmat_vm::interpreter::debug")
}

/// How much of a message to format, given how it starts. None if it is not wanted.
fn wanted_bytes(head: &str) -> Option<usize> {
    if let Some(Message::Value { access, .. }) = Message::parse(head) {
        return probes::wants_var(access.var).then_some(MAX_VALUE_BYTES);
    }
    (!head.starts_with("[vm] Call") || probes::wants(Kind::Call)).then_some(MAX_MESSAGE_BYTES)
}

fn trace(message: &Arguments) {
    let mut text = format_up_to(message, HEAD_BYTES);
    let Some(limit) = wanted_bytes(&text) else {
        return;
    };
    if text.ends_with("...") {
        text = format_up_to(message, limit);
    }
    match Message::parse(&text) {
        Some(Message::Call(call)) => send_call(&call),
        Some(Message::Value { access, value }) => {
            if value.starts_with("Tensor(") || value.starts_with("GpuTensor(") {
                AWAITING_SHAPE.set(Some((access, c_text(value))));
            } else {
                send_access(&access, Item::NOTHING, Some(c_text(value)));
            }
        }
        Some(Message::Tensor {
            access,
            on_gpu,
            shape,
        }) => {
            let device = if on_gpu { c"gpu" } else { c"cpu" };
            let tensor = Item::tensor(access.store, device, shape.as_deref());
            let awaiting = AWAITING_SHAPE
                .take()
                .filter(|(stored, _)| *stored == access);
            send_access(&access, tensor, awaiting.map(|(_, value)| value));
        }
        None => {}
    }
}

fn send_access(access: &Access, tensor: Item, value: Option<CString>) {
    let items = [
        Item::int(c"var", access.var),
        Item::int(c"pc", access.pc),
        tensor,
        value
            .as_deref()
            .map_or(Item::NOTHING, |value| Item::text(c"value", value)),
    ];
    probes::event(
        Kind::Var,
        if access.store { c"store" } else { c"load" },
        &items,
    );
}

fn send_call(call: &Call) {
    let (instruction, top) = (c_text(call.instruction), c_text(call.top));
    let items = [
        Item::int(c"pc", call.pc),
        Item::int(c"argc", call.argc),
        Item::int(c"stack_len", call.stack_len),
        Item::text(c"instruction", &instruction),
        Item::text(c"top", &top),
    ];
    probes::event(Kind::Call, &c_text(call.name), &items);
}
