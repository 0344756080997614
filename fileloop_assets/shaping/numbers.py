"""Numbers as people write them, and their plain form: `-1234.5`."""

from decimal import ROUND_HALF_UP, Context, Decimal

import polars as pl

from fileloop_assets.records import decimal_size
from fileloop_assets.shaping import forms
from fileloop_assets.shaping.forms import Spelling
from fileloop_assets.shaping.series import mapped, patched

PLAIN = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"
NOT_PLAIN = ~(forms.NUMBER | forms.POINT | forms.FRACTION | forms.WORD | forms.MARKED)
WIDE = Context(prec=1_000, rounding=ROUND_HALF_UP)

_SURE_DIGITS = 15  # a double holds every number of this many digits
_LOOKALIKES = dict(
    zip(
        "０１２３４５６７８９．，＋－％（）−’\xa0\u202f\u2009",
        "0123456789.,+-%()-'   ",
        strict=True,
    )
)
# Not any three capitals: MIO, TSD and DBT change the amount.
_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNH|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|"
    "TWD|UAH|USD|VND|ZAR"
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|[元円원]|kr\.?|zł|Kč|Fr\.)"
_POINT_CURRENCIES = "[$£¥￥₹₩元円]"  # beside these, 1,234 is never one and a bit
_DRESS = (
    (rf"^(?:{_CURRENCY} *[-–]|[-–] *{_CURRENCY})$", "0"),  # as accounting formats show it
    (rf"^([-+(]?) *{_CURRENCY} *", "${1}"),
    (rf" *{_CURRENCY}([-)]?)$", "${1}"),
    (r"^\( ?([^-+]*?) ?\)(%?)$", "-${1}${2}"),
    (r"^([^-+]+?) ?-$", "-${1}"),
    (r" %$", "%"),
)
_CODE = r"^(?:[0-9]{3} [0-9]{3} [0-9]{3}|[0-9]{1,3}(?:\.[0-9]{3}){3}|[0-9]{2,}E[0-9]+)$"
_PADDED_OR_PHONE = r"^[-+]?0[0-9]|^\+[0-9 ]{7,}$"


def _grammar(decimal: str, thousands: str) -> str:
    fraction = f"(?:[{decimal}][0-9]+)"
    grouped = "|".join(
        [rf"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+" for mark in (thousands, " ", "'")]
        + [r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] * (thousands == ",")  # lakh and crore
    )
    bare = rf"(?:[0-9]+{fraction}?|{fraction})(?:[eE][-+]?[0-9]{{1,3}})?"
    return rf"^[-+]?(?:{bare}|(?:{grouped}){fraction}?)%?$"


_WITH_POINT = _grammar(".", ",")
_WITH_COMMA = _grammar(",", ".")


def measure(plain: pl.Series, declared: str | None) -> pl.DataFrame:
    """The form, digits and scale of plain numbers, whose mark is taken to be a point."""
    text, dot, size = pl.col("text"), pl.col("dot"), pl.col("size")
    # A minus and a lone 0 are no digits: as text, -0.5 is below "-1", and -5 and 0.5 below "1".
    before = (text < "1").cast(pl.Int32) + (text < "-1").cast(pl.Int32)
    frame = plain.to_frame("text").select(
        size=text.str.len_bytes().cast(pl.Int32),
        dot=text.str.find(".", literal=True).cast(pl.Int32),
        before=before,
    )
    whole = frame["dot"].null_count() == frame.height
    end = size if whole else pl.lit(plain).str.strip_chars_end("0").str.len_bytes().cast(pl.Int32)
    frame = frame.with_columns(
        digits=dot.fill_null(size) - pl.col("before"), scale=(end - dot - 1).fill_null(0)
    )
    is_open = (size - dot == 4) & pl.col("digits").is_between(1, 3)
    mark = pl.when(is_open).then(forms.OPEN_POINT).when(dot.is_not_null()).then(forms.POINT)
    form = frame.select(
        mark.otherwise(0) + (pl.col("scale") > 0).cast(pl.Int32) * forms.FRACTION + forms.NUMBER
    ).to_series()
    digits = frame["digits"]
    long = digits + frame["scale"] > _SURE_DIGITS
    if long.any():
        form = form | patched(form, long, plain, _limits_passed)
    if exact := decimal_size(declared):
        precision, scale = exact
        digits = digits + plain.str.contains(rf"^-?(?:9+|0)\.9{{{scale}}}[5-9]").cast(pl.Int32)
        too_large = (digits > precision - scale).cast(pl.Int32)
        form = (form & ~forms.OVERFLOW) | too_large * forms.OVERFLOW
    return pl.DataFrame({"form": form.cast(pl.Int32), "digits": digits, "scale": frame["scale"]})


def _limits_passed(plain: pl.Series) -> pl.Series:
    doubles = plain.cast(pl.Float64)
    whole = ~plain.str.contains(r"\.[0-9]*[1-9]")
    integers = plain.str.replace(r"\.0+$", "").cast(pl.Int64, strict=False)
    short = plain.str.strip_chars("-0.").str.len_bytes() <= _SURE_DIGITS
    held = (doubles.cast(pl.Int128, strict=False) == integers.cast(pl.Int128)).fill_null(
        short & doubles.is_finite() & (doubles != 0)
    )
    held = held | (~whole & (doubles.cast(pl.String) == plain))
    held = patched(
        held, ~held & ~whole, plain, lambda rest: mapped(rest, _is_a_double, pl.Boolean())
    )
    overflow = whole & integers.is_null()
    return (~held).cast(pl.Int32) * forms.INEXACT + overflow.cast(pl.Int32) * forms.OVERFLOW


def _is_a_double(plain: str) -> bool:
    """Whether the nearest double, printed to as many digits, gives the same number back."""
    number = Decimal(plain).normalize(WIDE)
    nearest = float(plain)
    printed = f"{nearest:.{len(number.as_tuple().digits) - 1}e}"
    return number in (Decimal(printed), Decimal(repr(nearest)))


def classify(texts: pl.Series, spelling: Spelling) -> pl.DataFrame:
    """As `measure`, for any text. The form is null where it is no number."""
    bare = _undressed(texts, spelling)
    point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
    known = point | comma
    lenient = forms.is_number(spelling.declared)
    if not lenient:
        known = known & ~bare.str.contains(_PADDED_OR_PHONE + "|%")
    bare = bare.set(~known, "0")
    has_comma = bare.str.contains(",", literal=True)
    if lenient and not spelling.decimal:
        comma = comma & ~(point & has_comma & texts.str.contains(_POINT_CURRENCIES))
    by_comma = comma & (~point | has_comma)
    plain = patched(bare, ~by_comma, bare, lambda rest: _plain(rest, "."))
    plain = patched(plain, by_comma, bare, lambda rest: _plain(rest, ","))
    mark = (
        pl.when(point & ~comma).then(forms.POINT)
        .when(comma & ~point).then(forms.COMMA)
        .when(has_comma).then(forms.OPEN_COMMA)
        .when(bare.str.contains(".", literal=True)).then(forms.OPEN_POINT)
        .otherwise(0)
    )  # fmt: skip
    form = pl.col("form") & ~(forms.POINT | forms.OPEN_POINT) | mark
    if not lenient and not spelling.thousands:
        form = form | pl.lit(bare.str.contains(_CODE)).cast(pl.Int32) * forms.CODE
    return measure(plain, spelling.declared).with_columns(form=pl.when(known).then(form))


def to_plain(texts: pl.Series, spelling: Spelling) -> pl.Series:
    """Texts that `classify` took for numbers, in plain form."""
    decimal = spelling.decimal or "."
    bare = texts.str.strip_chars_start(forms.MARKS)
    stored = bare.str.len_bytes() != texts.str.len_bytes()
    ready = bare.str.contains(PLAIN if decimal == "." else r"^-?[1-9][0-9]*$")
    return patched(
        bare, ~stored & ~ready, bare, lambda rest: _plain(_undressed(rest, spelling), decimal)
    )


def to_decimal(plain: pl.Series, precision: int, scale: int) -> pl.Series:
    """Plain numbers as exact decimals. Halves round away from zero, as in SQL and spreadsheets."""
    unit = Decimal(1).scaleb(-scale)

    def rounded(text: str) -> str:
        return format(Decimal(text).quantize(unit, context=WIDE), "f")

    longer = plain.str.contains(rf"\.[0-9]{{{scale + 1}}}")
    plain = patched(plain, longer, plain, lambda rest: mapped(rest, rounded, pl.String()))
    return plain.cast(pl.Decimal(precision, scale))


def to_text(numbers: pl.Series) -> pl.Series:
    """Computed numbers as text that no decimal mark or setting can misread."""
    texts = numbers.cast(pl.String)
    if numbers.dtype.is_integer():
        return texts
    if numbers.dtype.is_float():
        texts = _without_exponents(texts)
    elif isinstance(numbers.dtype, pl.Decimal) and numbers.dtype.scale:
        texts = texts.str.strip_chars_end("0").str.strip_suffix(".")
    return forms.STORED + texts


def _undressed(texts: pl.Series, spelling: Spelling) -> pl.Series:
    texts = texts.str.replace_many(_LOOKALIKES)
    if spelling.thousands and spelling.thousands not in ".,":
        texts = texts.str.replace_all(spelling.thousands, " ", literal=True)
    if not forms.is_number(spelling.declared):
        return texts
    return patched(texts, texts.str.contains(r"[^-0-9.,]|-$"), texts, _without_dress)


def _without_dress(texts: pl.Series) -> pl.Series:
    for pattern, replacement in _DRESS:
        texts = texts.str.replace(pattern, replacement)
    return texts


def _plain(bare: pl.Series, decimal: str) -> pl.Series:
    thousands = "," if decimal == "." else "."
    texts = bare.str.replace_many({thousands: "", " ": "", "'": "", decimal: "."})
    odd = ~texts.str.contains(PLAIN)
    return patched(texts, odd, texts, lambda rest: mapped(rest, _spelled_out, pl.String()))


def _without_exponents(texts: pl.Series) -> pl.Series:
    odd = texts.str.contains("e", literal=True)
    return patched(texts, odd, texts, lambda rest: mapped(rest, _spelled_out, pl.String()))


def _spelled_out(text: str) -> str:
    number = Decimal(text.removesuffix("%"))
    return format(number.scaleb(-2, WIDE) if text.endswith("%") else number, "f")
