//! Aligned columns for a terminal.

use std::fmt;

use tagwarden_model::text::Printable;

/// Shows as a blank line, a heading and the rows; or as nothing, when there are no rows.
pub struct Table {
    /// A heading that ends in `>` stands, without it, over a column of numbers.
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &'static [&'static str]) -> Self {
        let first = headings
            .iter()
            .map(|text| text.trim_end_matches('>').into());
        Self {
            headings,
            rows: vec![first.collect()],
        }
    }

    /// The rows alone, or with the heading, and no blank line before them.
    pub fn lines(&self, with_heading: bool) -> String {
        let text = self.to_string();
        text.split_inclusive('\n')
            .skip(if with_heading { 1 } else { 2 })
            .collect()
    }

    pub fn row(&mut self, cells: &[&dyn fmt::Display]) {
        let escape = |cell: &&dyn fmt::Display| Printable(&cell.to_string()).to_string();
        self.rows.push(cells.iter().map(escape).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.headings.len()).map(width).collect();
        writeln!(f)?;
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, heading), &width) in row.iter().zip(self.headings).zip(&widths) {
                line += &if heading.ends_with('>') {
                    format!("{cell:>width$}  ")
                } else {
                    format!("{cell:width$}  ")
                };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_cells_stay_text() {
        let mut table = Table::new(&["PLACE", "TAGS>"]);
        assert_eq!(table.to_string(), "");
        table.row(&[&"a\x1b", &7]);
        assert_eq!(table.to_string(), "\nPLACE    TAGS\na\\u{1b}     7\n");
    }
}
