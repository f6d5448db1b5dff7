//! The examples in the manual.

/// The code blocks of a page that are fenced as plain `toml`.
pub fn toml_blocks(page: &std::path::Path) -> Vec<String> {
    blocks(page, "toml")
}

pub fn blocks(page: &std::path::Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}
