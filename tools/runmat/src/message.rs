//! Reads the VM's debug messages. A message can spell out a whole tensor, so only as much of it is
//! formatted as is needed.

use std::fmt::{self, Arguments, Write};

/// Enough for `Message::parse` to tell the kind of message, and a value's variable.
pub const HEAD_BYTES: usize = 80;

struct Bounded {
    text: String,
    limit: usize,
}

impl Write for Bounded {
    /// The error ends the formatting, however much is left of it.
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let mut fits = piece.len().min(self.limit - self.text.len());
        while !piece.is_char_boundary(fits) {
            fits -= 1;
        }
        self.text.push_str(&piece[..fits]);
        (fits == piece.len()).then_some(()).ok_or(fmt::Error)
    }
}

/// At most `limit` bytes of a message, then `...` if it has more.
pub fn format_up_to(message: &Arguments, limit: usize) -> String {
    let text = String::with_capacity(HEAD_BYTES + 3);
    let mut bounded = Bounded { text, limit };
    if bounded.write_fmt(*message).is_err() {
        bounded.text.push_str("...");
    }
    bounded.text
}

#[derive(Debug, PartialEq)]
pub struct Access {
    pub store: bool,
    pub pc: i64,
    pub var: i64,
}

#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub instruction: &'a str,
    pub pc: i64,
    pub name: &'a str,
    pub argc: i64,
    pub stack_len: i64,
    pub top: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    Tensor {
        access: Access,
        on_gpu: bool,
        shape: Option<Vec<i64>>,
    },
    Value {
        access: Access,
        value: &'a str,
    },
    Call(Call<'a>),
}

/// The `key=value` pairs that end a message.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn last(&self, key: &str) -> Option<&'a str> {
        self.0.strip_prefix(key)?.strip_prefix('=')
    }

    fn word(&mut self, key: &str) -> Option<&'a str> {
        let (word, rest) = self.last(key)?.split_once(' ')?;
        self.0 = rest;
        Some(word)
    }

    fn number(&mut self, key: &str) -> Option<i64> {
        self.word(key)?.parse().ok()
    }

    fn access(&mut self, store: bool) -> Option<Access> {
        Some(Access {
            store,
            pc: self.number("pc")?,
            var: self.number("var")?,
        })
    }

    fn shape(&self) -> Option<Vec<i64>> {
        let list = self.last("shape")?.strip_prefix('[')?.strip_suffix(']')?;
        list.split_terminator(", ")
            .map(|length| length.parse().ok())
            .collect()
    }
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix("[vm] ")?;
        let (title, fields) = text.split_at(text.find("pc=")?);
        let mut fields = Fields(fields);

        match title.split_once(' ')? {
            (instruction @ ("CallBuiltin" | "CallBuiltinMulti"), "") => Some(Self::Call(Call {
                instruction,
                pc: fields.number("pc")?,
                name: fields.word("name")?,
                argc: fields.number("argc")?,
                stack_len: fields.number("stack_len")?,
                top: fields.last("top")?,
            })),
            ("StoreVar", "value ") => Some(Self::Value {
                access: fields.access(true)?,
                value: fields.last("value")?,
            }),
            (verb @ ("LoadVar" | "StoreVar"), what @ ("tensor " | "GPU tensor ")) => {
                Some(Self::Tensor {
                    access: fields.access(verb == "StoreVar")?,
                    on_gpu: what == "GPU tensor ",
                    shape: fields.shape(),
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Endless;

    impl fmt::Debug for Endless {
        fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
            [0.5, 0.5].fmt(out)?;
            loop {
                out.write_str("é")?;
            }
        }
    }

    #[test]
    fn formatting_stops_at_the_limit_and_between_characters() {
        assert_eq!(
            format_up_to(&format_args!("{Endless:?}"), 15),
            "[0.5, 0.5]éé..."
        );
        assert_eq!(format_up_to(&format_args!("{}", 1234), 4), "1234");
    }

    #[test]
    fn the_head_of_a_value_names_its_variable() {
        let most = i64::MAX;
        let head = format_up_to(
            &format_args!("[vm] StoreVar value pc={most} var={most} value={Endless:?}"),
            HEAD_BYTES,
        );
        let parsed = Message::parse(&head);
        assert!(matches!(parsed, Some(Message::Value { access, .. }) if access.var == most));
    }

    #[test]
    fn other_messages_are_ignored() {
        for text in [
            "",
            "[vm] instr pc=3 instr=LoadVar(2) stack_len=0",
            "[vm] StoreIndex pre-snap tensor shape=[3, 4]",
            "[vm] StoreIndex default branch pc=9 base_kind=Cell rhs_kind=Num indices=[1]",
            "[vm] LoadVar tensor pc=x var=2 shape=[3, 4]",
        ] {
            assert_eq!(Message::parse(text), None);
        }
    }
}
