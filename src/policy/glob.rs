//! Patterns in which `*` stands for any text, and every other character for itself.

use std::fmt;

use wildmatch::WildMatchPattern;

/// The library wants a one-character wildcard too. It gets a noncharacter, so that `?` is literal.
#[derive(Debug, Clone, PartialEq)]
pub struct Glob(WildMatchPattern<'*', '\u{10ffff}'>);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(WildMatchPattern::new(pattern))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.pattern())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special() {
        assert!(Glob::new("s*_get").matches("search/web_get"));
        assert!(Glob::new("a?[b]").matches("a?[b]"));
        assert!(!Glob::new("a?").matches("ab"));
        assert!(!Glob::new("web").matches("web_get"));
    }
}
