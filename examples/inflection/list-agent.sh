# add NAME EXPRESSION INPUT OUTPUT
add() {
  printf '\n\ndef %s(word: str) -> str:\n    return %s\n' "$1" "$2" >> inflection/__init__.py
  printf 'import inflection\n\n\ndef test_%s():\n    assert inflection.%s("%s") == "%s"\n' "$1" "$1" "$3" "$4" > "test_$1.py"
  echo "I added $1()."
}

case $DONEWHEN_TASK in
  1) add kebab 'dasherize(underscore(word))' DeviceType device-type ;;
  2) add constantize 'underscore(word).upper()' DeviceType DEVICE_TYPE ;;
  3)
    if grep -q 'End it in _id' "$DONEWHEN_ENVELOPE"; then
      add foreign_key 'underscore(word) + "_id"' DeviceType device_type_id
    else
      echo "BLOCKED: should the column end in _id or in _key?"
    fi
    ;;
  4) add classify 'camelize(singularize(word))' device_types DeviceType ;;
  5)
    printf '\nIt also has kebab, constantize, foreign_key and classify.\n' >> README.rst
    echo "NO TEST: this is only prose"
    ;;
esac
