//! Changing tags through the daemon, judged by what the simulated chips really hold.

mod command_cycles;
mod single;
mod stations;

use tagwarden_model::Password;
use tagwarden_sim::{Chip, Quirk, Spot, Vendor};

use crate::support::http::{API, Served};
use crate::support::simulator::DeskReader;
use crate::support::{Finished, Folder};

const BLANK: &str = "300833B2DDD9014000000000";
const PASSWORD: Password = Password(0x5EC2_E701);

struct Bench {
    reader: DeskReader,
    folder: Folder,
    served: Served,
}

impl Bench {
    /// `tables` goes on from the keys of the reader `desk`.
    fn start(tables: &str, quirks: &[Quirk]) -> Self {
        let reader = DeskReader::start(2, Vendor::Plain, quirks);
        let site = format!(
            "site.state_dir = 'state'
             ordering.max_lateness = '200ms'
             [[reader]]
             name = 'desk'
             address = '{}'
             outputs = {{ green = 1, red = 2 }}
             {tables}{API}",
            reader.address
        );
        let folder = Folder::with(&[
            ("site.toml", &site),
            // As Notepad saves it.
            ("password", "\u{feff}5ec2e701\r\n"),
            ("other", "0BADF00D"),
        ]);
        let served = serve(&folder);
        Self {
            reader,
            folder,
            served,
        }
    }

    fn put(&self, chip: Chip) -> usize {
        self.reader.desk.put(chip, &[Spot::at(1)])
    }

    fn chip(&self, tag: usize) -> Chip {
        self.reader.desk.chip(tag)
    }

    fn run(&self, line: &str) -> Finished {
        self.folder.run(line.split(' '))
    }

    #[track_caller]
    fn assert_refused(&self, line: &str, cause: &str) {
        let refused = self.run(line);
        assert!(!refused.status.success(), "{line}: {}", refused.stdout);
        assert!(refused.stderr.contains(cause), "{line}: {}", refused.stderr);
    }

    /// Stops the daemon, and looks for `PASSWORD` in all that it wrote.
    #[track_caller]
    fn assert_password_is_nowhere(self) {
        let Finished { stdout, stderr, .. } = self.served.daemon.stop().exited(0);
        let files = std::fs::read_dir(self.folder.path("state")).unwrap();
        let files = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        let (number, words) = (PASSWORD.0, PASSWORD.words());
        let forms = [
            format!("{number:08x}").into_bytes(),
            format!("{number:08X}").into_bytes(),
            number.to_string().into_bytes(),
            words.to_bytes(),
        ];
        for bytes in files.chain([stdout.into_bytes(), stderr.into_bytes()]) {
            let holds = |form: &Vec<u8>| bytes.windows(form.len()).any(|it| it == form);
            assert!(!forms.iter().any(holds));
        }
    }
}

fn serve(folder: &Folder) -> Served {
    let served = Served::start(folder);
    served.wait_for("/status", |status| status["readers"][0]["state"] == "up");
    served
}

fn blank(serial: u64) -> Chip {
    Chip::new(serial, &BLANK.parse().unwrap())
}
