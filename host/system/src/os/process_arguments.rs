//! Reads what macOS gives for `KERN_PROCARGS2`.

#[derive(Debug, PartialEq)]
pub struct ProcessArguments {
    pub arguments: Vec<String>,
    pub environment: Vec<String>,
}

impl ProcessArguments {
    /// The bytes are a count, the executable's path, padding, that many arguments, and variables up to an empty one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (count, strings) = bytes.split_first_chunk()?;
        let words = strings.split(|&byte| byte == 0).skip(1).skip_while(|word| word.is_empty());
        let mut words = words.map(|word| String::from_utf8_lossy(word).into_owned());
        let arguments = words.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
        Some(Self { arguments, environment: words.take_while(|word| !word.is_empty()).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_follows_the_arguments() {
        let bytes = [&3_u32.to_ne_bytes()[..], b"/bin/sh\0\0\0sh\0\0A=b\0PATH=/bin\0\0\0stack_guard=1\0"].concat();
        let found = ProcessArguments::parse(&bytes).unwrap();
        assert_eq!(found.arguments, ["sh", "", "A=b"]);
        assert_eq!(found.environment, ["PATH=/bin"]);
        assert_eq!(ProcessArguments::parse(b"\0"), None);
    }
}
