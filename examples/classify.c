/* Runs a model with one float32 input on a file of raw values, and prints its highest score.
 *
 * Usage: classify MODEL INPUT.raw RUNTIMES
 */
#include <staffa/staffa.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char* message) {
  fprintf(stderr, "classify: %s\n", message);
  exit(1);
}

static void check(staffa_status status) {
  if (status != STAFFA_OK) fail(staffa_last_error());
}

static staffa_tensor read_input(const staffa_port* port, const char* path) {
  staffa_tensor input = {
      .struct_size = sizeof input, .type = STAFFA_FLOAT32, .shape = port->shape, .byte_size = sizeof(float)};
  for (int32_t d = 0; d < port->rank; ++d, ++input.rank) {
    if (port->shape[d] < 0) fail("the input's shape is open; fix it with staffa convert --input-shape");
    input.byte_size *= (size_t)port->shape[d];
  }
  input.data = malloc(input.byte_size);
  FILE* file = fopen(path, "rb");
  if (input.data == NULL || file == NULL || fread(input.data, 1, input.byte_size, file) != input.byte_size) {
    fail("cannot read a whole input from the file");
  }
  fclose(file);
  return input;
}

int main(int count, char** arguments) {
  if (count != 4) fail("usage: classify MODEL INPUT.raw RUNTIMES");

  staffa_model* model = NULL;
  check(staffa_model_open_file(arguments[1], NULL, &model));
  const staffa_session_options options = {.struct_size = sizeof options, .runtimes = arguments[3]};
  staffa_session* session = NULL;
  check(staffa_session_create(model, &options, &session));
  staffa_model_release(model);
  fputs(staffa_session_get_notes(session), stderr);

  const staffa_model_info* info = staffa_session_get_info(session);
  if (info->input_count != 1) fail("the model must have one input");
  const staffa_tensor input = read_input(info->inputs[0], arguments[2]);
  check(staffa_session_bind_input(session, 0, &input));
  check(staffa_session_run(session));

  staffa_tensor output = {.struct_size = sizeof output};
  check(staffa_session_get_output(session, 0, &output));
  if (output.type != STAFFA_FLOAT32 || output.byte_size == 0) fail("the first output holds no scores");
  const float* scores = output.data;
  size_t best = 0;
  for (size_t i = 1; i < output.byte_size / sizeof(float); ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("class %zu, score %g\n", best, scores[best]);

  staffa_session_release(session);
  free(input.data);
  return 0;
}
