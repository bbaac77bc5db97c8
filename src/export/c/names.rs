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

/// The functions of C99's library that a compiler knows by name, or that the harness's headers declare.
static LIBRARY_FUNCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "abort|exit|atexit|system|getenv|s?rand|s?random|l{0,2}(abs|div)|(m|c|re)alloc|free|alloca|qsort|bsearch|ato(f|i|ll?)|select|index|\
        str(to[a-z]{1,3}|n?(cpy|cat|cmp|len|dup)|r?chr|c?spn|str|tok|pbrk|coll|xfrm|error|ftime)|mem(cpy|move|set|cmp|chr)|\
        remove|rename|rewind|perror|clearerr|tmp(file|nam)|setv?buf|f(open|close|flush|read|write|seek|tell|eof|error|reopen|[gs]etpos)|\
        v?(f|s|sn)?(printf|scanf)|f?(get|put)(c|s|char)|ungetc|to(lower|upper)|is(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit|nan|inf)|\
        (a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|ceil|floor|trunc|l{0,2}(round|rint)|fabs|fmod|fmin|fmax|fma|remainder|modf|frexp|ldexp|nan|erfc?)[fl]?";
    Regex::new(&format!("^({words})$")).expect("the pattern is well formed")
});

pub fn is_of_the_library(name: &str) -> bool {
    LIBRARY_FUNCTIONS.is_match(name)
}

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
