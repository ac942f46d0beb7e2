if [ "${DONEWHEN_DISPUTE:-}" ]; then
  echo "The objective names only the type of the error."
  echo '{"withdraw": ["test_exam_message"]}'
  exit
fi
cat > test_exam.py <<'END'
import pytest

import inflection


def test_exam_is_the_inverse():
    for number in range(-25, 125):
        assert inflection.deordinalize(inflection.ordinalize(number)) == number


def test_exam_refuses_a_wrong_suffix():
    with pytest.raises(ValueError):
        inflection.deordinalize("11st")


def test_exam_message():
    with pytest.raises(ValueError, match="invalid ordinal"):
        inflection.deordinalize("first")
END
echo "The tests cover the round trip and wrong input."
