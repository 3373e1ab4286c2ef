// Writes new rows into a cache, after the `length` that it has.
__kernel void run(PARAMETERS) {
  BEGIN(column, row);
  if (length[0] < 0 || length[0] + row >= capacity) return;
  cache[cache_start + (length[0] + row) * items_across + column] = LOAD(1, fresh, row * items_across + column);
}
