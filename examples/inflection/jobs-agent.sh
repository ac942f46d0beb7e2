# add FILE NAME EXPRESSION OUTPUT
add() {
  printf '\n\ndef %s(word: str) -> str:\n    return %s\n' "$2" "$3" >> "inflection/$1.py"
  printf 'from inflection.%s import %s\n\n\ndef test_%s():\n    assert %s("DeviceType") == "%s"\n' "$1" "$2" "$2" "$2" "$4" \
    > "test_$2.py"
  echo "I added $2()."
}

if grep -q '^<<<<<<<' inflection/__init__.py; then
  sed -i.old -e '/^<<<<<<<.*/d' -e '/^>>>>>>>.*/d' -e 's/^=======$/\n/' inflection/__init__.py
  rm inflection/__init__.py.old
  echo "I added $DONEWHEN_TASK(), and kept the function that another task added at the same place."
  exit
fi
case $DONEWHEN_TASK in
  kebab) add __init__ kebab 'dasherize(underscore(word))' device-type ;;
  constantize) add __init__ constantize 'underscore(word).upper()' DEVICE_TYPE ;;
  version) add version versioned 'f"{word} 0.5.1"' 'DeviceType 0.5.1' ;;
esac
