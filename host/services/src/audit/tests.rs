use std::fs;

use super::head::Files;
use super::*;

struct Home {
    paths: Paths,
    files: Files,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths::under(folder.path());
        Self { files: Files::new(&paths), paths, _folder: folder }
    }

    /// The writer puts three or four records in each file.
    fn writer(&self, max_files: usize) -> AuditWriter {
        AuditWriter::new(&self.paths, "test").rotating_at(900, max_files)
    }

    fn write(&self, count: usize) {
        let mut writer = self.writer(100);
        (0..count).for_each(|index| writer.append(Record::noted("step", &index.to_string())).unwrap());
    }

    fn survey(&self) -> Survey {
        AuditLog::open(&self.paths).unwrap().verify().unwrap()
    }

    fn newest(&self) -> std::path::PathBuf {
        self.files.path(*self.files.list().unwrap().last().unwrap())
    }
}

#[test]
fn a_crash_at_any_byte_of_a_record_is_not_damage_and_loses_no_earlier_record() {
    // These counts put the crash on the first record of a file, on the last and in between.
    for before in 1..6 {
        let home = Home::new();
        home.write(before);
        let head = fs::read(&home.files.head).unwrap();
        home.write(1);
        let (file, whole) = (home.newest(), fs::read(home.newest()).unwrap());
        let start = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for end in (start..whole.len()).step_by(37).chain([whole.len() - 1, whole.len()]) {
            home.files.list().unwrap().into_iter().map(|first| home.files.path(first)).for_each(|other| {
                (other > file).then(|| fs::remove_file(other).unwrap());
            });
            fs::write(&home.files.head, &head).unwrap();
            fs::write(&file, &whole[..end]).unwrap();
            let kept = (before + usize::from(end == whole.len())) as u64;
            assert_eq!((home.survey().records, home.survey().damage), (kept, None), "{before}, {end}");
            home.write(2);
            assert_eq!((home.survey().records, home.survey().damage), (kept + 2, None), "{before}, {end}");
        }
    }
}

#[test]
fn changing_any_byte_or_cutting_at_any_byte_names_that_record() {
    let home = Home::new();
    home.write(2);
    let whole = fs::read(home.newest()).unwrap();
    for at in 0..whole.len() {
        let record = 1 + whole[..at].iter().filter(|&&byte| byte == b'\n').count() as u64;
        let mut changed = whole.clone();
        changed[at] ^= 1;
        for bytes in [&changed, &whole[..at]] {
            fs::write(home.newest(), bytes).unwrap();
            assert_eq!(home.survey().damage.map(|damage| damage.record), Some(record), "at byte {at}");
        }
    }
}

#[test]
fn rotation_drops_the_oldest_files_and_what_is_left_is_whole() {
    let home = Home::new();
    let mut writer = home.writer(3);
    for seq in 1..=40 {
        writer.append(Record::noted("step", "")).unwrap();
        assert_eq!((home.survey().last, home.survey().damage), (seq, None));
        assert!(home.files.list().unwrap().len() <= 3);
    }
    let oldest = home.files.list().unwrap()[0];
    assert_eq!(home.survey().records, 41 - oldest);
    fs::remove_file(home.files.path(oldest)).unwrap();
    assert_eq!(home.survey().damage.unwrap().record, oldest);
}

#[test]
fn the_last_matches_are_found_across_files() {
    let home = Home::new();
    home.write(25);
    let log = AuditLog::open(&home.paths).unwrap();
    for last in [0, 1, 3, 4, 5, 24, 25, 99] {
        let mut found = Vec::new();
        let survey = log.select(&Query::containing("STEP noted"), Some(last), |entry, _| {
            found.push(entry.seq);
            Ok::<_, Error>(())
        });
        assert_eq!((found, survey.unwrap().damage), (Vec::from_iter(26 - last.min(25)..26), None));
    }
}

#[test]
fn writers_at_once_make_one_chain_that_is_whole_whenever_it_is_read() {
    let home = Home::new();
    std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(|| home.write(50)));
        while !writers.iter().all(|writer| writer.is_finished()) {
            assert_eq!(home.survey().damage, None);
        }
    });
    assert_eq!((home.survey().records, home.survey().damage), (200, None));
}

#[test]
fn a_log_from_a_newer_version_is_left_alone() {
    let home = Home::new();
    home.write(1);
    fs::write(&home.files.head, r#"{"version":2}"#).unwrap();
    assert!(home.writer(9).append(Record::noted("step", "")).unwrap_err().message.contains("newer lockpane"));
    assert_eq!(fs::read_to_string(&home.files.head).unwrap(), r#"{"version":2}"#);
}
