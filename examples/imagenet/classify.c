/* Names what a photo shows, in plain C. The model stores how to prepare a picture.
 *
 * Usage: classify MODEL PHOTO LABELS RUNTIME
 */
#include <staffa/staffa.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kShown = 5 };

static void fail(const char* subject, const char* message) {
  fprintf(stderr, "%s: %s\n", subject, message);
  exit(1);
}

static void check(staffa_status status) {
  if (status != STAFFA_OK) fail("staffa", staffa_last_error());
}

static void set_photo(staffa_session* session, const char* path) {
  staffa_frame frame = {.struct_size = sizeof frame, .format = STAFFA_PIXELS_RGB};
  stbi_uc* pixels = stbi_load(path, &frame.width, &frame.height, NULL, 3);
  if (pixels == NULL) fail(path, stbi_failure_reason());
  frame.planes[0] = pixels;
  check(staffa_session_set_frame(session, 0, &frame, NULL));
  stbi_image_free(pixels);
}

static void print_class(float score, size_t index, const char* labels) {
  char line[1024];
  FILE* file = fopen(labels, "r");
  if (file == NULL) fail(labels, "cannot be read");
  for (size_t i = 0; i <= index; ++i) {
    if (fgets(line, sizeof line, file) == NULL) fail(labels, "has fewer lines than the model has classes");
  }
  fclose(file);
  printf("%8.3f  %.*s\n", score, (int)strcspn(line, "\r\n"), line);
}

static void print_top(const float* scores, size_t count, const char* labels) {
  for (size_t place = 0; place < kShown; ++place) {
    for (size_t i = 0; i < count; ++i) {
      size_t better = 0;
      for (size_t j = 0; j < count; ++j) better += scores[j] > scores[i] || (scores[j] == scores[i] && j < i);
      if (better == place) print_class(scores[i], i, labels);
    }
  }
}

int main(int count, char** arguments) {
  if (count != 5) fail("usage", "classify MODEL PHOTO LABELS RUNTIME");

  staffa_model* model = NULL;
  check(staffa_model_open_file(arguments[1], NULL, &model));
  const staffa_session_options options = {.struct_size = sizeof options, .runtimes = arguments[4]};
  staffa_session* session = NULL;
  check(staffa_session_create(model, &options, &session));
  staffa_model_release(model);
  if (*staffa_session_get_notes(session) != '\0') fprintf(stderr, "%s\n", staffa_session_get_notes(session));

  set_photo(session, arguments[2]);
  check(staffa_session_run(session));

  staffa_tensor output = {.struct_size = sizeof output};
  check(staffa_session_get_output(session, 0, &output));
  if (output.type != STAFFA_FLOAT32) fail(arguments[1], "its first output holds no scores");
  print_top(output.data, output.byte_size / sizeof(float), arguments[3]);

  staffa_session_release(session);
  return 0;
}
