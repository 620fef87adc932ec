//! A list of cables for the people who plug them in.

use std::fmt::{self, Display};

use ibfab_text::{csv_cell, natural_cmp};

use crate::{Fabric, Port};

impl Fabric {
    /// Every cable as a row of CSV, under the titles `from,from_port,to,to_port,rate`.
    ///
    /// Hosts' cables come first, from the host. Then those between switches, by name and port.
    pub fn cabling_list(&self) -> impl Display {
        fmt::from_fn(|f| {
            let in_order = |one: &Port<'_>, other: &Port<'_>| {
                (one.node().is_switch().cmp(&other.node().is_switch()))
                    .then_with(|| natural_cmp(one.node().description(), other.node().description()))
                    .then(one.id().cmp(&other.id()))
            };
            let mut cables: Vec<_> = self.cables().map(|cable| cable.ends()).collect();
            cables.iter_mut().for_each(|ends| ends.sort_by(in_order));
            cables.sort_by(|[one, _], [other, _]| in_order(one, other));

            writeln!(f, "from,from_port,to,to_port,rate")?;
            cables.into_iter().try_for_each(|[from, to]| {
                let rate = from.rate().map(|rate| rate.to_string()).unwrap_or_default();
                let cell = |port: Port<'_>| csv_cell(port.node().description());
                let (from_node, to_node) = (cell(from), cell(to));
                writeln!(f, "{from_node},{},{to_node},{},{rate}", from.number(), to.number())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rows_start_at_the_host_and_descriptions_stay_text() {
        let file = "Switch 4 \"S\" # \"=1+1,\"x\"\"\n[3] \"n10\"[1] # 4xEDR\n[4] \"n9\"[1]\n\
                    Hca 1 \"n10\"\nHca 1 \"n9\"\n";
        let list = crate::read(file.as_bytes()).unwrap().fabric.cabling_list().to_string();
        let rows: Vec<_> = list.lines().skip(1).collect();
        assert_eq!(rows, [r#"n9,1,"'=1+1,""x""",4,"#, r#"n10,1,"'=1+1,""x""",3,4xEDR"#]);
    }
}
