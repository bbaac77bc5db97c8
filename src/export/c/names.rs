//! Turns the names of a model into identifiers of C.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Keywords of C and C++, and what the standard headers and common compilers define as macros.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    let words = "auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|long|\
        register|restrict|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while|\
        bool|true|false|asm|typeof|alignas|alignof|nullptr|constexpr|static_assert|thread_local|class|new|delete|this|\
        template|typename|namespace|operator|private|protected|public|friend|virtual|throw|try|catch|using|explicit|export|\
        mutable|and|or|not|xor|compl|bitand|bitor|errno|stdin|stdout|stderr|linux|unix|i386|complex|math_errhandling|\
        NULL|EOF|NAN|INFINITY|I|BUFSIZ|HUGE_VAL.?|\\w+_t|U?INT\\w*_(MIN|MAX|C)|\
        (SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC|RAND|FOPEN|FILENAME|TMP)_M(IN|AX)|(FP|MATH|SEEK|EXIT)_[A-Z0-9]+|M_(E|PI|LN2)";
    Regex::new(&format!("^({words})$")).expect("the pattern is well formed")
});

/// The name in ASCII letters and digits, with `_` for whatever lies between them.
pub fn word(name: &str) -> String {
    let ascii = deunicode::deunicode(name);
    let parts: Vec<&str> =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    if parts.is_empty() { "x".to_owned() } else { parts.join("_") }
}

pub fn identifier(name: &str) -> String {
    match word(name) {
        word if word.starts_with(|c: char| c.is_ascii_digit()) => format!("n{word}"),
        word if RESERVED.is_match(&word) => word + "_",
        word => word,
    }
}
