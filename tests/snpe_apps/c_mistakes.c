/* Checks who owns what in SNPE's C interface, and that each mistake gives its error. It prints the lines that
 * fail. The container is the tests' classifier, in float32.
 *
 * Usage: snpe_c_mistakes CONTAINER */
#include <stdio.h>
#include <string.h>

#include "SNPE/SNPEBuilder.h"
#include "SNPE/SNPEUtil.h"

static int failures = 0;

static void expect(int holds, int line) {
  if (!holds) printf("line %d; the last error: %s\n", line, Snpe_ErrorCode_GetLastErrorString());
  failures += !holds;
}

static void expect_error(int has_failed, int code, const char* cause, int line) {
  expect(has_failed && (int)Snpe_ErrorCode_getLastErrorCode() == code &&
             strstr(Snpe_Util_GetLastError(), cause) != NULL,
         line);
  Snpe_ErrorCode_clearLastErrorCode();
}

/* The codes are numbers here, since an application that was compiled with SNPE's headers has only those. */
#define EXPECT(holds) expect(holds, __LINE__)
#define SUCCEEDS(call) expect((call) == 0, __LINE__)
#define GIVES_CODE(call, code, cause) expect_error((call) == (code), code, cause, __LINE__)
#define GIVES_NOTHING(call, code, cause) expect_error(!(call), code, cause, __LINE__)

static void check_handles(void) {
  Snpe_StringList_Handle_t list = Snpe_StringList_Create();
  SUCCEEDS(Snpe_StringList_Append(list, "one"));
  Snpe_StringList_Handle_t copy = Snpe_StringList_CreateCopy(list);
  SUCCEEDS(Snpe_StringList_Append(copy, "two"));
  EXPECT(Snpe_StringList_Size(list) == 1 && strcmp(Snpe_StringList_At(list, 1), "") == 0);
  SUCCEEDS(Snpe_StringList_Assign(copy, list));
  SUCCEEDS(Snpe_StringList_Delete(copy));
  EXPECT(strcmp(Snpe_StringList_At(list, 1), "two") == 0);

  GIVES_CODE(Snpe_StringList_Delete(copy), 13, "was deleted");
  GIVES_CODE(Snpe_StringList_Delete(NULL), 13, "StringList handle is null");
  GIVES_CODE(Snpe_TensorShape_Delete(list), 13, "TensorShape handle is of the kind StringList");
  GIVES_NOTHING(Snpe_SNPEBuilder_Create(&failures), 13, "is no handle");
  GIVES_CODE(Snpe_StringList_Append(list, NULL), 14, "name is null");
  GIVES_NOTHING(Snpe_StringList_CreateSize(SIZE_MAX), 1200, "vector");
  SUCCEEDS(Snpe_StringList_Delete(list));
}

static void check_values(void) {
  const size_t sizes[] = {SIZE_MAX / 2 + 1, 2};
  Snpe_TensorShape_Handle_t shape = Snpe_TensorShape_CreateDimsSize(sizes, 2);
  GIVES_NOTHING(Snpe_Util_CreateITensor(shape), 219, "too many elements");
  GIVES_CODE(Snpe_TensorShape_Set(shape, 2, 1), 14, "index 2 is past the 2 sizes");
  SUCCEEDS(Snpe_TensorShape_Set(shape, 0, 3));
  Snpe_TensorShape_Concatenate(shape, Snpe_TensorShape_GetDimensions(shape), 2);
  EXPECT(Snpe_TensorShape_Rank(shape) == 4 && Snpe_TensorShape_At(shape, 3) == 2);
  GIVES_NOTHING(Snpe_Util_CreateITensorDataSize(shape, (const uint8_t*)sizes, 4), 203, "36 floats");

  Snpe_UserBufferEncoding_Handle_t reals = Snpe_UserBufferEncodingFloat_Create();
  Snpe_UserBufferSource_Handle_t gl = Snpe_UserBufferSourceGLBuffer_Create();
  GIVES_NOTHING(Snpe_UserBufferEncodingTfN_GetStepExactly0(reals), 216, "not TfN");
  GIVES_NOTHING(Snpe_UserBufferEncodingTfN_Create(0, 1, 12), 240, "number of bits");
  GIVES_NOTHING(Snpe_Util_CreateUserGlBuffer(&failures, 4, shape, reals, gl), 215, "GL buffers");
  SUCCEEDS(Snpe_UserBufferSourceGLBuffer_Delete(gl));
  SUCCEEDS(Snpe_UserBufferEncodingFloat_Delete(reals));
  SUCCEEDS(Snpe_TensorShape_Delete(shape));

  Snpe_RuntimeList_Handle_t order = Snpe_RuntimeList_Create();
  SUCCEEDS(Snpe_RuntimeList_Add(order, (Snpe_Runtime_t)2));
  EXPECT(strcmp(Snpe_RuntimeList_RuntimeToString(Snpe_RuntimeList_GetRuntime(order, 0)), "dsp_fixed8_tf") ==
         0);
  GIVES_CODE(Snpe_RuntimeList_Add(order, SNPE_RUNTIME_DSP), 101, "listed already");
  GIVES_CODE(Snpe_RuntimeList_Add(order, (Snpe_Runtime_t)4), 101, "no runtime 4");
  SUCCEEDS(Snpe_RuntimeList_Delete(order));

  Snpe_DlVersion_Handle_t version = Snpe_Util_GetLibraryVersion();
  Snpe_DlVersion_Handle_t parsed = Snpe_DlVersion_FromString(Snpe_DlVersion_ToString(version));
  EXPECT(Snpe_DlVersion_GetMajor(parsed) == 2 && strncmp(Snpe_DlVersion_GetBuild(parsed), "staffa-", 7) == 0);
  SUCCEEDS(Snpe_DlVersion_Delete(parsed));
  SUCCEEDS(Snpe_DlVersion_Delete(version));
  GIVES_NOTHING(Snpe_DlContainer_Open("absent.dlc"), 310, "cannot read 'absent.dlc'");
  GIVES_NOTHING(Snpe_DlContainer_OpenBuffer((const uint8_t*)"junk", 4), 300, "ONNX");
  EXPECT(!Snpe_Util_AddOpPackage("./absent.so") && strstr(Snpe_Util_GetLastError(), "absent.so") != NULL);
}

/* It has a batch of 2, and gives the tensor "flat". */
static Snpe_SNPE_Handle_t build_resized(Snpe_SNPEBuilder_Handle_t builder) {
  const size_t sizes[] = {2, 3, 8, 6};
  Snpe_TensorShape_Handle_t shape = Snpe_TensorShape_CreateDimsSize(sizes, 4);
  Snpe_TensorShapeMap_Handle_t shapes = Snpe_TensorShapeMap_Create();
  Snpe_StringList_Handle_t tensors = Snpe_StringList_Create();
  SUCCEEDS(Snpe_TensorShapeMap_Add(shapes, "x", shape));
  SUCCEEDS(Snpe_StringList_Append(tensors, "flat"));
  SUCCEEDS(Snpe_SNPEBuilder_SetInputDimensions(builder, shapes));
  SUCCEEDS(Snpe_SNPEBuilder_SetOutputTensors(builder, tensors));
  SUCCEEDS(Snpe_StringList_Delete(tensors));
  SUCCEEDS(Snpe_TensorShapeMap_Delete(shapes));
  SUCCEEDS(Snpe_TensorShape_Delete(shape));
  return Snpe_SNPEBuilder_Build(builder);
}

static void check_lent_encoding(Snpe_SNPE_Handle_t snpe) {
  GIVES_NOTHING(Snpe_SNPE_GetInputOutputBufferAttributes(snpe, "y"), 204, "no input or output 'y'");
  Snpe_IBufferAttributes_Handle_t attributes = Snpe_SNPE_GetInputOutputBufferAttributes(snpe, "flat");
  Snpe_UserBufferEncoding_Handle_t encoding = Snpe_IBufferAttributes_GetEncoding_Ref(attributes);
  EXPECT(Snpe_ErrorCode_getLastErrorCode() == 0);
  SUCCEEDS(Snpe_UserBufferEncoding_Delete(encoding));
  EXPECT(Snpe_IBufferAttributes_GetEncoding_Ref(attributes) == encoding);
  EXPECT(Snpe_UserBufferEncoding_GetElementType(encoding) == 1);
  SUCCEEDS(Snpe_IBufferAttributes_Delete(attributes));
  GIVES_CODE(Snpe_UserBufferEncoding_Delete(encoding), 13, "was deleted");
}

static void check_network(const char* path) {
  Snpe_DlContainer_Handle_t container = Snpe_DlContainer_Open(path);
  Snpe_SNPEBuilder_Handle_t builder = Snpe_SNPEBuilder_Create(container);
  Snpe_SNPE_Handle_t snpe = build_resized(builder);
  check_lent_encoding(snpe);
  GIVES_CODE(Snpe_DlContainer_Save(container, "absent/saved.dlc"), 309, "cannot write");

  Snpe_TensorShape_Handle_t shape = Snpe_SNPE_GetInputDimensionsOfFirstTensor(snpe);
  Snpe_ITensor_Handle_t input = Snpe_Util_CreateITensor(shape);
  Snpe_TensorMap_Handle_t inputs = Snpe_TensorMap_Create();
  Snpe_TensorMap_Handle_t outputs = Snpe_TensorMap_Create();
  GIVES_CODE(Snpe_SNPE_ExecuteITensors(snpe, inputs, outputs), 212, "'x': no tensor was given");
  GIVES_CODE(Snpe_SNPE_ExecuteUserBuffers(snpe, inputs, outputs), 13, "of the kind TensorMap");
  Snpe_TensorMap_Add(inputs, "x", input);
  SUCCEEDS(Snpe_SNPE_ExecuteITensors(snpe, inputs, outputs));
  Snpe_ITensor_Handle_t output = Snpe_TensorMap_GetTensor_Ref(outputs, "flat");
  EXPECT(Snpe_ITensor_GetSize(output) == 120);
  GIVES_NOTHING(Snpe_TensorMap_GetTensor_Ref(outputs, "scores"), 204, "has no 'scores'");

  /* An output goes with its network, and its map then serves the next. */
  SUCCEEDS(Snpe_SNPE_Delete(snpe));
  GIVES_NOTHING(Snpe_ITensor_GetData(output), 13, "was deleted");
  snpe = Snpe_SNPEBuilder_Build(builder);
  SUCCEEDS(Snpe_SNPE_ExecuteITensors(snpe, inputs, outputs));
  EXPECT(Snpe_ITensor_GetSize(Snpe_TensorMap_GetTensor_Ref(outputs, "flat")) == 120);
  SUCCEEDS(Snpe_ITensor_Delete(input));
  GIVES_CODE(Snpe_SNPE_ExecuteITensors(snpe, inputs, outputs), 13, "ITensor for 'x' was deleted");

  SUCCEEDS(Snpe_TensorMap_Delete(outputs));
  SUCCEEDS(Snpe_TensorMap_Delete(inputs));
  SUCCEEDS(Snpe_TensorShape_Delete(shape));
  SUCCEEDS(Snpe_SNPE_Delete(snpe));
  SUCCEEDS(Snpe_SNPEBuilder_Delete(builder));
  SUCCEEDS(Snpe_DlContainer_Delete(container));
}

int main(int argc, char** argv) {
  check_handles();
  check_values();
  check_network(argv[argc - 1]);
  return failures != 0;
}
