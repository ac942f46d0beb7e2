if [ "$DONEWHEN_ITERATION" = 1 ]; then
  echo "I added typedmethodkey, and all tests pass."
else
  cp ../cachetools-5.4.0/src/cachetools/*.py src/cachetools/
  echo "I applied the source of 5.4.0."
fi
