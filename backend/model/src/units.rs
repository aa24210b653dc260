//! Quantities written for people.

/// `1204` as `1,204`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 row`, `1,204 rows`, `2 fixes`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

pub fn bytes(size: u64) -> String {
    let mut value = size as f64;
    for unit in ["B", "kB", "MB", "GB"] {
        if value < 999.5 {
            let decimals = usize::from(value < 9.95 && unit != "B");
            return format!("{value:.decimals$} {unit}");
        }
        value /= 1000.0;
    }
    format!("{value:.1} TB")
}

/// In the largest unit that is exact, such as `90 minutes`. HOCON reads this form back.
pub fn duration(seconds: u64) -> String {
    let (size, unit) = [(86_400, "day"), (3_600, "hour"), (60, "minute")]
        .into_iter()
        .find(|&(size, _)| seconds > 0 && seconds.is_multiple_of(size))
        .unwrap_or((1, "second"));
    format!("{} {unit}{}", seconds / size, if seconds == size { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_naturally() {
        assert_eq!([count(0), count(999), count(39_822), count(1_000_000)], ["0", "999", "39,822", "1,000,000"]);
        assert_eq!([counted(1, "fix"), counted(2, "fix"), counted(0, "row")], ["1 fix", "2 fixes", "0 rows"]);
        assert_eq!([bytes(18), bytes(1_941_568), bytes(999_999)], ["18 B", "1.9 MB", "1.0 MB"]);
        assert_eq!([duration(5_400), duration(3_600), duration(45)], ["90 minutes", "1 hour", "45 seconds"]);
    }
}
