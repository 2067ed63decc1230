// This module replaces the methods that take a locale, because goja's own ignore the locale. The replacements give
// what a browser gives, or throw: they know the common forms of American and British English, and the default is en-US.
(function (go) {
  const dateRemedy = "build the text from toISOString or the date's parts";
  const numberRemedy = "format the number with toFixed";

  function refuse(what, remedy) {
    throw new RangeError(`there is no Intl here, and ${what} is not supported: ${remedy}`);
  }

  // Given several locales, a browser takes the first that it knows. It knows nearly all, so the first is taken here.
  const first = (locales) => String([locales ?? []].flat()[0] ?? "en-US");

  function english(locales, remedy) {
    const known = new Map([["en", "US"], ["en-us", "US"], ["default", "US"], ["en-gb", "GB"]]);
    return known.get(first(locales).toLowerCase()) ?? refuse(`the locale ${first(locales)}`, `use en-US or en-GB, or ${remedy}`);
  }

  // checked returns the options that are set, and throws for an unsupported one. For each option's name, accepted
  // holds either the allowed values or a function that tests a value.
  function checked(options, accepted, remedy) {
    const set = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
    for (const [name, value] of set) {
      const rule = Object.hasOwn(accepted, name) ? accepted[name] : [];
      if (!(Array.isArray(rule) ? rule.includes(value) : rule(value))) refuse(`the option ${name}: ${JSON.stringify(value)}`, remedy);
    }
    return Object.fromEntries(set);
  }

  const between = (low, high) => (n) => Number.isInteger(n) && low <= n && n <= high;
  const numberOptions = {
    style: ["decimal"], notation: ["standard"], useGrouping: [true, false],
    minimumIntegerDigits: between(1, 21), minimumFractionDigits: between(0, 100), maximumFractionDigits: between(0, 100),
  };

  // scaled returns the digits of size × 10^places, with a half rounded up. It starts from the digits
  // that the number prints as, so 1.005 rounds to 1.01, where toFixed gives 1.00.
  function scaled(size, places) {
    const [, whole, fraction = "", exponent = 0] = /^(\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(size));
    const digits = BigInt(whole + fraction), shift = places + Number(exponent) - fraction.length;
    const unit = 10n ** BigInt(Math.abs(shift));
    return String(shift >= 0 ? digits * unit : (digits + unit / 2n) / unit);
  }

  function formatNumber(n, locales, options) {
    english(locales, numberRemedy);
    const {
      minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3), minimumIntegerDigits = 1, useGrouping = true,
    } = checked(options, numberOptions, numberRemedy);
    if (least > most) throw new RangeError("maximumFractionDigits is less than minimumFractionDigits");
    if (Number.isNaN(n)) return "NaN";
    const sign = n < 0 || Object.is(n, -0) ? "-" : "", size = sign ? -n : n;
    if (size === Infinity) return sign + "∞";
    const digits = scaled(size, most).padStart(most + minimumIntegerDigits, "0");
    const whole = digits.slice(0, digits.length - most);
    const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
    return sign + (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole) + (fraction && "." + fraction);
  }

  const digits = ["numeric", "2-digit"], names = ["short", "long"];
  const dateOptions = {
    weekday: names, year: ["numeric"], month: [...digits, ...names], day: digits,
    hour: digits, minute: digits, second: digits, hour12: [true, false], timeZone: (zone) => typeof zone === "string" && zone !== "",
  };
  const weekdays = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
  const months = "January February March April May June July August September October November December".split(" ");

  // layouts holds the format of a date for each set of fields: W is the weekday, Y the year, M the month's number,
  // N its name and D the day. Browsers differ over the forms that are left out.
  const layouts = {
    US: { W: "W", Y: "Y", N: "N", YN: "N Y", ND: "N D", YND: "N D, Y", WND: "W, N D", WYND: "W, N D, Y", MD: "M/D", YMD: "M/D/Y" },
    GB: { W: "W", Y: "Y", N: "N", YN: "N Y", ND: "D N", YND: "D N Y", YMD: "D/M/Y" },
  };

  const padded = (n, pad) => String(n).padStart(pad ? 2 : 1, "0");
  const named = (name, width) => (width === "long" ? name : name.slice(0, 3));

  // datePart and timePart format the UTC fields of a date, and give undefined for options that they do not support.
  function datePart(at, region, { weekday, year, month, day }) {
    const fields = [weekday && "W", year && "Y", month && (names.includes(month) ? "N" : "M"), day && "D"].join("");
    if (fields === "") return "";
    const british = region === "GB", padBoth = british && month === "numeric" && day === "numeric";
    if (british && digits.includes(month) && month !== day) return undefined;
    const parts = {
      W: named(weekdays[at.getUTCDay()], weekday),
      Y: at.getUTCFullYear(),
      M: padded(at.getUTCMonth() + 1, padBoth || month === "2-digit"),
      N: british && month === "short" && at.getUTCMonth() === 8 ? "Sept" : named(months[at.getUTCMonth()], month),
      D: padded(at.getUTCDate(), padBoth || day === "2-digit"),
    };
    return layouts[region][fields]?.replace(/[A-Z]/g, (field) => parts[field]);
  }

  function timePart(at, region, { hour, minute, second, hour12 = region === "US" }) {
    if (!hour && !minute && !second) return "";
    if (!hour || !minute || (hour12 && region === "GB")) return undefined;
    const hours = at.getUTCHours();
    const rest = ":" + padded(at.getUTCMinutes(), true) + (second ? ":" + padded(at.getUTCSeconds(), true) : "");
    if (hour12) return `${padded(hours % 12 || 12, hour === "2-digit")}${rest} ${hours < 12 ? "AM" : "PM"}`;
    const bare = region === "GB" && hour === "numeric" && minute === "2-digit" && second !== "numeric";
    return padded(hours, !bare) + rest;
  }

  const dateFields = ["weekday", "year", "month", "day"], timeFields = ["hour", "minute", "second"];
  const usualDate = { year: "numeric", month: "numeric", day: "numeric" };
  const usualTime = { hour: "numeric", minute: "numeric", second: "numeric" };

  // dateFormat returns a method such as toLocaleDateString. The method shows the fields in usual, unless its
  // caller's options name one of the fields in own.
  function dateFormat(own, usual) {
    return function (locales, options) {
      const time = Date.prototype.getTime.call(this);
      if (Number.isNaN(time)) return "Invalid Date";
      const region = english(locales, dateRemedy), given = checked(options, dateOptions, dateRemedy);
      const fields = own.some((name) => given[name]) ? given : { ...given, ...usual };
      const offset = go.offset(given.timeZone ?? "", time) ?? refuse(`the time zone ${given.timeZone}`, "name one such as UTC or Asia/Tokyo");
      const at = new Date(time + offset);
      if (!(at.getUTCFullYear() >= 1)) refuse("a year before 1", dateRemedy);
      const date = datePart(at, region, fields), clock = timePart(at, region, fields);
      if (date === undefined || clock === undefined || (date && clock && !fields.day)) refuse(`the form ${JSON.stringify(given)}`, dateRemedy);
      return [date, clock].filter(Boolean).join(fields.month === "long" ? " at " : ", ");
    };
  }

  const compareRemedy = "compare with < and >";
  const compareOptions = { numeric: [true, false], sensitivity: ["base", "accent", "variant"], usage: ["sort"] };
  const comparers = new Map();

  function localeCompare(other, locales, options) {
    const locale = first(locales), { sensitivity = "variant", numeric = false } = checked(options, compareOptions, compareRemedy);
    const key = `${locale} ${sensitivity} ${numeric}`;
    if (!comparers.has(key)) comparers.set(key, go.comparer(locale, sensitivity, numeric) ?? refuse(`the order of ${locale}`, compareRemedy));
    return comparers.get(key)(`${this}`, `${other}`);
  }

  const recase = (upper) => function (locales) {
    return go.recase(`${this}`, first(locales), upper) ?? refuse(`the locale ${first(locales)}`, "name one such as en-US or tr");
  };

  function formatList(locales, options) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join();
  }

  return {
    "Number.toLocaleString"(locales, options) { return formatNumber(Number.prototype.valueOf.call(this), locales, options); },
    "BigInt.toLocaleString"(locales, options) { return formatNumber(BigInt.prototype.valueOf.call(this), locales, options); },
    "Date.toLocaleString": dateFormat([...dateFields, ...timeFields], { ...usualDate, ...usualTime }),
    "Date.toLocaleDateString": dateFormat(dateFields, usualDate),
    "Date.toLocaleTimeString": dateFormat(timeFields, usualTime),
    "String.localeCompare": localeCompare,
    "String.toLocaleLowerCase": recase(false),
    "String.toLocaleUpperCase": recase(true),
    "Array.toLocaleString": formatList,
    "TypedArray.toLocaleString": formatList,
  };
})
