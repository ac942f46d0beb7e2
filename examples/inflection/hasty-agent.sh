if [ "$DONEWHEN_ITERATION" = 1 ]; then
  cat >> inflection/__init__.py <<'END'


def deordinalize(text: str) -> int:
    """Turn an ordinal string such as "21st" back into its number."""
    found = re.fullmatch(r"(\d+)(st|nd|rd|th)", text)
    if not found or ordinal(int(found[1])) != found[2]:
        raise ValueError(f"{text!r} is not an ordinal")
    return int(found[1])
END
  cat > test_deordinalize.py <<'END'
import inflection


def test_deordinalize():
    assert inflection.deordinalize("21st") == 21
END
  echo "I added deordinalize(), with a test."
else
  python - <<'END'
import pathlib

source = pathlib.Path("inflection/__init__.py")
source.write_text(source.read_text().replace(r"(\d+)(st", r"(-?\d+)(st"))
END
  echo "It takes negative numbers now."
  echo "DISPUTE: test_exam_message: the objective gives no wording for the error"
fi
