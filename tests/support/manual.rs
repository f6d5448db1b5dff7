//! The examples in the manual.

/// The code blocks of a page that are fenced as plain `toml`.
pub fn toml_blocks(page: &std::path::Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text.split("```toml\n").skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}
