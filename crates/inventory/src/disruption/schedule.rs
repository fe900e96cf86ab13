//! Cron schedules in Karpenter's dialect, which no cron crate speaks: it has its own rules for `?`, steps and days.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, date},
    tz::TimeZone,
};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// A schedule that fires at all does so in this many days, even if only on 29 February.
const LONGEST_GAP: usize = 8 * 366 + 1;
/// No clock is put back further.
const LONGEST_SHIFT: SignedDuration = SignedDuration::from_hours(3);
/// Windows that have run into each other this often are taken never to end.
const LONGEST_CHAIN: usize = 1000;

struct Field {
    values: u64,
    is_wildcard: bool,
}

impl Field {
    fn parse(text: &str, what: &str, (least, most): (u8, u8), names: &[&str]) -> Result<Self, String> {
        // Sunday is both 0 and 7, so that a range can end with it.
        let is_weekday = names == WEEKDAYS;
        let highest = most + u8::from(is_weekday);
        let value = |text: &str| {
            let named = (least..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
            let number = named.map(|(number, _)| number).or_else(|| text.parse().ok());
            let number = number.filter(|number| (least..=highest).contains(number));
            number.ok_or_else(|| format!("{text:?} is no {what}; write {least} to {highest}"))
        };
        let mut field = Self { values: 0, is_wildcard: false };
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = part.split_once('/').unwrap_or((part, "1"));
            let step = step.parse().ok().filter(|step| *step > 0);
            let step: usize = step.ok_or_else(|| format!("{part:?} has a bad step; write a number above 0"))?;
            let (first, last) = match range.split_once('-') {
                _ if matches!(range, "*" | "?") => {
                    field.is_wildcard |= step == 1;
                    (least, most)
                }
                Some((first, last)) => (value(first)?, value(last)?),
                None if part.contains('/') => (value(range)?, most),
                None => (value(range)?, value(range)?),
            };
            let last = if is_weekday && last == 0 && first > 0 { highest } else { last };
            if first > last {
                return Err(format!("{part:?} runs backwards; write two ranges with a comma between them"));
            }
            (first..=last).step_by(step).for_each(|number| field.values |= 1 << number);
        }
        field.values |= u64::from(is_weekday && field.has(7));
        (field.values != 0).then_some(field).ok_or_else(|| format!("names no {what}; write one, or *"))
    }

    fn has(&self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }

    fn descending(&self) -> impl Iterator<Item = i8> {
        (0..60).rev().filter(|value| self.has(*value))
    }
}

pub(super) struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

fn days_back_from(day: Date) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(day), |day| day.yesterday().ok()).take(LONGEST_GAP)
}

impl Schedule {
    /// An error says what is wrong, and what to write instead.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = match text.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            other => other,
        };
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("{text:?} is not five fields; write minute, hour, day, month and day of the week"));
        };
        let schedule = Self {
            minutes: Field::parse(minutes, "minute", (0, 59), &[])?,
            hours: Field::parse(hours, "hour", (0, 23), &[])?,
            days: Field::parse(days, "day of the month", (1, 31), &[])?,
            months: Field::parse(months, "month", (1, 12), &MONTHS)?,
            weekdays: Field::parse(weekdays, "day of the week", (0, 6), &WEEKDAYS)?,
        };
        let fires = days_back_from(date(2000, 12, 31)).any(|day| schedule.fires_on(day));
        fires.then_some(schedule).ok_or_else(|| format!("{text:?} never comes; write a day that the month has"))
    }

    fn fires_on(&self, day: Date) -> bool {
        let (by_date, by_weekday) =
            (self.days.has(day.day()), self.weekdays.has(day.weekday().to_sunday_zero_offset()));
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.has(day.month()) && if needs_both { by_date && by_weekday } else { by_date || by_weekday }
    }

    /// A time that the clocks skip fires that much later, and one that they repeat fires the first time.
    fn last_firing(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let unshifted = zone.to_datetime(time.checked_sub(LONGEST_SHIFT).ok()?).saturating_add(LONGEST_SHIFT);
        let latest = zone.to_datetime(time).max(unshifted);
        let days = days_back_from(latest.date()).filter(|day| self.fires_on(*day));
        let hours = days.flat_map(|day| self.hours.descending().map(move |hour| (day, hour)));
        let hours = hours.filter(|(day, hour)| day.at(*hour, 0, 0, 0) <= latest);
        let firings = hours.flat_map(|(day, hour)| self.minutes.descending().map(move |at| day.at(hour, at, 0, 0)));
        let firings = firings.filter(|firing| *firing <= latest);
        firings.filter_map(|firing| zone.to_timestamp(firing).ok()).find(|firing| *firing <= time)
    }

    /// If a window is open now, when it and those that adjoin it end: `Timestamp::MAX` for never.
    pub fn open_until(&self, now: Timestamp, length: SignedDuration, zone: &TimeZone) -> Option<Timestamp> {
        let end_after = |time: &Timestamp| {
            let end = self.last_firing(*time, zone)?.checked_add(length).unwrap_or(Timestamp::MAX);
            (end > *time).then_some(end)
        };
        let (chained, end) = (1..=LONGEST_CHAIN).zip(std::iter::successors(end_after(&now), end_after)).last()?;
        Some(if chained == LONGEST_CHAIN { Timestamp::MAX } else { end })
    }
}
