/* Staffa's C API.
 *
 * Errors      A function that can fail returns a staffa_status, and staffa_last_error() has the message.
 *             The library never aborts, exits or prints.
 * Structs     One that you fill in starts with `struct_size`. Zero it and set that to its sizeof; zero is
 *             each field's default. One that the library owns is only read through its pointer. Later
 *             releases add fields at the end of either.
 * Ownership   Release each handle once, in any order. Text is UTF-8, and is copied unless stated otherwise.
 * Threads     Any number of threads may read one model, and make sessions from it. A session or a builder
 *             serves one thread at a time, and different ones may run at once.
 * Forks       A child may use or release what it inherits, unless another thread was using it at the fork.
 *             Where a driver does not survive a fork, the child gets STAFFA_UNAVAILABLE.
 */
#ifndef STAFFA_STAFFA_H
#define STAFFA_STAFFA_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define STAFFA_API __attribute__((visibility("default")))
#elif defined(STAFFA_BUILDING_LIBRARY)
#define STAFFA_API __declspec(dllexport)
#else
#define STAFFA_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and version ---- */

typedef int32_t staffa_status;
enum {
  STAFFA_OK = 0,
  STAFFA_INVALID_ARGUMENT = 1,
  STAFFA_INVALID_MODEL = 2, /* Damaged, or its shapes do not fit together. */
  STAFFA_UNSUPPORTED = 3,   /* Valid, but beyond this release or the chosen runtimes. */
  STAFFA_IO_ERROR = 4,
  STAFFA_UNAVAILABLE = 5,  /* No chosen runtime exists on this machine. */
  STAFFA_DEVICE_ERROR = 6, /* The session stays usable: its next run opens the DSP again. */
  STAFFA_OUT_OF_MEMORY = 7,
  STAFFA_CANCELLED = 8,
  STAFFA_INTERNAL_ERROR = 9,
  STAFFA_TIMED_OUT = 10
};

/* The message of this thread's last failure; valid until its next. */
STAFFA_API const char* staffa_last_error(void);
STAFFA_API const char* staffa_version(void);

/* ---- Tensors ---- */

/* Numbered as in ONNX. */
typedef int32_t staffa_type;
enum {
  STAFFA_FLOAT32 = 1,
  STAFFA_UINT8 = 2,
  STAFFA_INT8 = 3,
  STAFFA_UINT16 = 4,
  STAFFA_INT16 = 5,
  STAFFA_INT32 = 6,
  STAFFA_INT64 = 7,
  STAFFA_BOOL = 9,
  STAFFA_FLOAT16 = 10,
  STAFFA_FLOAT64 = 11,
  STAFFA_UINT32 = 12,
  STAFFA_UINT64 = 13
};

/* NumPy's name and the size in bytes; null and 0 for a number that is no type. */
STAFFA_API const char* staffa_type_name(staffa_type type);
STAFFA_API size_t staffa_type_size(staffa_type type);

typedef struct staffa_tensor {
  size_t struct_size;
  staffa_type type;
  size_t rank;
  const int64_t* shape;
  void* data;
  size_t byte_size;            /* How much memory `data` points to. */
  const int64_t* byte_strides; /* One for each dimension, none negative. Null: dense, last one fastest. */
} staffa_tensor;

/* real = scale * (code - zero point) */
typedef struct staffa_encoding {
  int32_t bits;
  int32_t is_signed;
  int32_t axis;       /* -1: one scale for the whole tensor. */
  int64_t block_size; /* 0: one scale for each index along `axis`. */
  size_t count;
  const float* scales;
  const int32_t* zero_points;
} staffa_encoding;

/* ---- Frames ---- */

typedef int32_t staffa_pixel_format;
enum {
  STAFFA_PIXELS_RGB = 1,
  STAFFA_PIXELS_BGR = 2,
  STAFFA_PIXELS_RGBA = 3, /* Alpha is ignored. */
  STAFFA_PIXELS_GREY = 4,
  STAFFA_PIXELS_NV12 = 5, /* These two have their chroma in the second plane. */
  STAFFA_PIXELS_NV21 = 6,
  STAFFA_PIXELS_BGRA = 7,
  STAFFA_PIXELS_I420 = 8, /* U is the second plane, and V the third. For YV12, swap them. */
  STAFFA_PIXELS_YUYV = 9
};

typedef int32_t staffa_yuv_matrix;
enum { STAFFA_YUV_BT601 = 0, STAFFA_YUV_BT709 = 1 };

typedef struct staffa_frame {
  size_t struct_size;
  staffa_pixel_format format;
  int32_t width;
  int32_t height;
  const void* planes[2];
  int64_t strides[2]; /* Bytes from row to row. 0: packed. */
  int32_t rotation;   /* The clockwise turn that makes it upright: 0, 90, 180 or 270. */
  int32_t mirrored;   /* Flip it left to right after the turn. */
  const void* third_plane;
  int64_t third_stride;
  staffa_yuv_matrix yuv_matrix;
  int32_t limited_range; /* For YUV and grey: black is 16 and white 235, as in most video. */
} staffa_frame;

typedef int32_t staffa_fit;
enum { STAFFA_FIT_STRETCH = 0, STAFFA_FIT_CROP = 1, STAFFA_FIT_LETTERBOX = 2 };

typedef int32_t staffa_layout;
enum {
  STAFFA_LAYOUT_FROM_SHAPE = 0, /* An error when the input's shape fits both. */
  STAFFA_LAYOUT_NCHW = 1,
  STAFFA_LAYOUT_NHWC = 2
};

/* An element is (pixel - mean) / deviation, with pixels from 0 to 255 and channels in the model's order. */
typedef struct staffa_preparation {
  size_t struct_size;
  float mean[3];
  float deviation[3]; /* All zero: 1. */
  int32_t bgr;
  staffa_fit fit;
  staffa_layout layout;
  int32_t letterbox_fill; /* The grey of the bars, 0 to 255. */
} staffa_preparation;

/* Maps (x, y) in the model's input to (xx*x + xy*y + x0, yx*x + yy*y + y0) in the frame as it was given.
 * (0, 0) is the outer corner of the first pixel. */
typedef struct staffa_transform {
  float xx, xy, x0;
  float yx, yy, y0;
} staffa_transform;

/* ---- Models ---- */

typedef struct staffa_model staffa_model;

typedef struct staffa_open_options {
  size_t struct_size;
  /* Tensors to give in place of the model's outputs. Nodes after them need not be supported. */
  const char* const* outputs;
  size_t output_count;
  int32_t skip_checksum;
  /* For staffa_model_open_bytes: do not copy. The bytes must then outlive the model, its sessions and any
   * model quantised from it. */
  int32_t borrow_bytes;
  /* User-defined operators: the paths of registration libraries, which stay loaded while the model or one of
   * its sessions lives, and the texts of package configs. Loading a library runs its code. */
  const char* const* udo_libraries;
  size_t udo_library_count;
  const char* const* udo_configs;
  size_t udo_config_count;
  /* For staffa_model_open_file: map the files, and do not copy them. That saves time and memory, but they
   * must then stay as they are while the model or its sessions live. Replace one by renaming, never in place.
   */
  int32_t map_files;
  /* Of a TFLite file. The ports then have that signature's names. Null or empty: the first subgraph. */
  const char* signature;
} staffa_open_options;

/* The format, ONNX, TFLite, DLC, MNN or .stf, is told by content. The model does not depend on its files
 * afterwards. ONNX's external weights must lie in the folder of `path`, so they cannot be opened from bytes.
 * `options` may be null, here and everywhere. */
STAFFA_API staffa_status staffa_model_open_file(const char* path, const staffa_open_options* options,
                                                staffa_model** model);
STAFFA_API staffa_status staffa_model_open_bytes(const void* bytes, size_t size,
                                                 const staffa_open_options* options, staffa_model** model);
STAFFA_API void staffa_model_release(staffa_model* model);

/* Writes an .stf file. On failure an existing file is untouched. It refuses one of the model's
 * `weight_files`. */
STAFFA_API staffa_status staffa_model_save(const staffa_model* model, const char* path);

/* Passes the bytes of that file to `write`, in order. Any answer but STAFFA_OK ends it, with that status. */
STAFFA_API staffa_status staffa_model_write(const staffa_model* model,
                                            staffa_status (*write)(void* user, const void* bytes,
                                                                   size_t size),
                                            void* user);

typedef struct staffa_port {
  const char* name;
  staffa_type type;
  int32_t rank;                          /* -1: not known. */
  const int64_t* shape;                  /* -1: taken from the data. */
  const char* const* dimension_names;    /* Empty where the model gives none. */
  const staffa_encoding* encoding;       /* Null unless the tensor is quantised. */
  const staffa_preparation* preparation; /* Null unless the input takes frames. */
  /* For a port of integers, the reals that the model says they stand for; else null. It takes no floats. */
  const staffa_encoding* stated_encoding;
} staffa_port;

typedef struct staffa_metadata {
  const char* key;
  const char* value;
  size_t value_size; /* A value may hold any bytes. */
} staffa_metadata;

/* A state is a tensor that a session keeps from one run to the next. See docs/state.md. */
typedef int32_t staffa_state_kind;
enum {
  STAFFA_STATE_CARRIED = 0, /* An output becomes the next run's input. It starts as zeros. */
  STAFFA_STATE_HELD = 1,    /* An input that only you write. */
  STAFFA_STATE_GROWING = 2  /* A cache, to which each run adds rows. It starts empty. */
};

typedef struct staffa_state {
  const staffa_port* input;
  const char* output; /* "" where it has none. */
  staffa_state_kind kind;
  int32_t axis; /* These two are of a growing state. */
  int64_t capacity;
} staffa_state;

/* An input that is also named as the output is held. */
typedef struct staffa_state_pair {
  const char* output;
  const char* input;
} staffa_state_pair;

typedef struct staffa_model_info {
  size_t input_count;
  const staffa_port* const* inputs;
  size_t output_count;
  const staffa_port* const* outputs;
  size_t metadata_count;
  const staffa_metadata* const* metadata;
  size_t node_count;
  uint64_t weight_bytes;
  int32_t is_quantized;
  size_t weight_file_count; /* The paths of the external weights that were read with an ONNX file. */
  const char* const* weight_files;
  size_t state_count; /* Their inputs and outputs are not among those above. */
  const staffa_state* const* states;
  size_t suggested_state_count; /* Of the inputs and outputs, those that look like states. */
  const staffa_state_pair* suggested_states;
} staffa_model_info;

/* Valid until the model is changed or released. */
STAFFA_API const staffa_model_info* staffa_model_get_info(const staffa_model* model);

/* The name of a tensor that a layer of the source model writes; null when `index` is past the last. It is
 * valid as the info is. */
STAFFA_API staffa_status staffa_model_get_layer_output(const staffa_model* model, const char* layer,
                                                       size_t index, const char** tensor);

typedef struct staffa_input_shape {
  const char* input;
  size_t rank;
  const int64_t* shape; /* -1 leaves a size open. */
} staffa_input_shape;

/* These change the model, so no other thread may use it meanwhile. Its sessions are not affected. */
STAFFA_API staffa_status staffa_model_set_input_shapes(staffa_model* model, const staffa_input_shape* shapes,
                                                       size_t count);
STAFFA_API staffa_status staffa_model_set_preparation(staffa_model* model, const char* input,
                                                      const staffa_preparation* preparation);
STAFFA_API staffa_status staffa_model_set_metadata(staffa_model* model, const char* key, const void* value,
                                                   size_t size);
/* A state's open sizes become 1, unless they grow or it is held, so set any other shape first. `capacity` is
 * the most rows of every growing state. 0 keeps what the model has, and gives new ones 2,048. */
STAFFA_API staffa_status staffa_model_add_states(staffa_model* model, const staffa_state_pair* pairs,
                                                 size_t count, int64_t capacity);
/* As SNPE's converters do: inputs of rank 4 and 5 go from NCHW to NHWC, and so does each output of those
 * ranks that was not reshaped or transposed after it was an image. The inputs and outputs in `kept` stay as
 * they are. */
STAFFA_API staffa_status staffa_model_put_channels_last(staffa_model* model, const char* const* kept,
                                                        size_t count);

/* Makes a model that takes the named tensors as inputs, of any shape, and does not compute them. It has the
 * same outputs, and only the layers and the inputs that those still need. It shares the model's weights. */
STAFFA_API staffa_status staffa_model_cut(const staffa_model* model, const char* const* tensors, size_t count,
                                          staffa_model** rest);

/* ---- Building a model in ONNX's vocabulary ---- */

typedef struct staffa_builder staffa_builder;

STAFFA_API staffa_status staffa_builder_create(int64_t opset, staffa_builder** builder);
STAFFA_API void staffa_builder_release(staffa_builder* builder);

#define STAFFA_UNKNOWN_RANK SIZE_MAX

/* A size of -1 is taken from the data. With STAFFA_UNKNOWN_RANK, the whole shape is. */
STAFFA_API staffa_status staffa_builder_add_input(staffa_builder* builder, const char* name, staffa_type type,
                                                  size_t rank, const int64_t* shape);
STAFFA_API staffa_status staffa_builder_add_constant(staffa_builder* builder, const char* name,
                                                     const staffa_tensor* tensor);
STAFFA_API staffa_status staffa_builder_add_output(staffa_builder* builder, const char* name);

/* As in staffa_open_options. */
STAFFA_API staffa_status staffa_builder_add_udo_library(staffa_builder* builder, const char* path);
STAFFA_API staffa_status staffa_builder_add_udo_config(staffa_builder* builder, const char* json);
/* States the type and shape of a user-defined operator's output. */
STAFFA_API staffa_status staffa_builder_declare(staffa_builder* builder, const char* name, staffa_type type,
                                                size_t rank, const int64_t* shape);

typedef struct staffa_node {
  size_t struct_size;
  const char* op_type;
  const char* domain;        /* Null: ONNX's own. */
  const char* name;          /* Null: that of its first output. */
  const char* const* inputs; /* "" leaves an optional one out. */
  size_t input_count;
  const char* const* outputs;
  size_t output_count;
} staffa_node;

STAFFA_API staffa_status staffa_builder_add_node(staffa_builder* builder, const staffa_node* node);

/* These set an attribute of the node that was added last. */
STAFFA_API staffa_status staffa_builder_set_int(staffa_builder* builder, const char* name, int64_t value);
STAFFA_API staffa_status staffa_builder_set_float(staffa_builder* builder, const char* name, float value);
STAFFA_API staffa_status staffa_builder_set_string(staffa_builder* builder, const char* name,
                                                   const char* value);
STAFFA_API staffa_status staffa_builder_set_ints(staffa_builder* builder, const char* name,
                                                 const int64_t* values, size_t count);
STAFFA_API staffa_status staffa_builder_set_floats(staffa_builder* builder, const char* name,
                                                   const float* values, size_t count);
STAFFA_API staffa_status staffa_builder_set_tensor(staffa_builder* builder, const char* name,
                                                   const staffa_tensor* value);

/* Checks the graph and makes a model of it. The builder stays usable. */
STAFFA_API staffa_status staffa_builder_finish(const staffa_builder* builder, staffa_model** model);

/* ---- Sessions ---- */

typedef struct staffa_session staffa_session;

typedef struct staffa_session_options {
  size_t struct_size;
  /* An order of preference, such as "dsp,cpu". A node that none takes is an error. Null: "cpu". */
  const char* runtimes;
  int32_t threads; /* On the CPU. 0: one for each big core, as docs/cpu.md says. */
  /* Any tensors of the model, in place of its outputs. */
  const char* const* outputs;
  size_t output_count;
  /* One of SNPE's names, such as "burst": the clocks of the DSP or an Adreno. Null: "balanced". */
  const char* performance_profile;
  /* "low", "normal", "normal_high" or "high": who goes first on the DSP or an Adreno. Null: "normal". */
  const char* priority;
  /* Of each run, without the compiling that comes first. The DSP and the CPU stop before their
   * next node, and the GPU after its part of the model. 0: none, but a call to a real DSP is given up after a
   * minute. */
  uint32_t timeout_ms;
  /* Where the GPU's compiled kernels are kept. Null: STAFFA_CACHE, or else the folder in docs/gpu.md. */
  const char* cache_folder;
  /* The form of the model's float32 inputs and outputs. "FLOAT", "ITENSOR" or null: as they are. "TF8",
   * "TF16": unsigned codes over each one's quantised range. "UINT8": the numbers 0 to 255, rounded and
   * saturated. The session's ports then have that type and encoding, and each may still be bound as float32.
   */
  const char* buffer_type;
  /* While this word is not 0, a run ends as at a time-out, with STAFFA_CANCELLED. Any thread or signal
   * handler may set it. It must outlive the session, and may be null. */
  const volatile int32_t* cancel;
  /* A quantised model refuses an input that holds NaN, or that has more than half of its values further from
   * its encoding's range than that is wide. With this set, it clips them, and takes NaN for zero. */
  int32_t no_input_check;
} staffa_session_options;

/* Opens the runtimes. Compiling waits for the input shapes: for the first run, or a prepare or warm-up. */
STAFFA_API staffa_status staffa_session_create(const staffa_model* model,
                                               const staffa_session_options* options,
                                               staffa_session** session);
STAFFA_API void staffa_session_release(staffa_session* session);

/* The model as this session runs it, with its chosen outputs and buffer type. Valid as long as the session.
 */
STAFFA_API const staffa_model_info* staffa_session_get_info(const staffa_session* session);
/* Lines to show the user, such as that the DSP is emulated; "" when there are none. */
STAFFA_API const char* staffa_session_get_notes(const staffa_session* session);
/* For a bug report, a line for each runtime: the CPU's tier, the GPU and its driver, or the DSP's library. */
STAFFA_API const char* staffa_session_get_hardware(const staffa_session* session);

/* Every later run reads, or writes, the tensor's memory, until the index is bound again. Binding allocates
 * nothing after the first time, and dense aligned memory is used in place. A tensor with an unsigned
 * encoding may be bound as float32 or as its codes. With null `data`, an input gives only its type and shape,
 * for preparing; an output gives only its type, and stays in the session's memory. */
STAFFA_API staffa_status staffa_session_bind_input(staffa_session* session, size_t index,
                                                   const staffa_tensor* tensor);
STAFFA_API staffa_status staffa_session_bind_output(staffa_session* session, size_t index,
                                                    const staffa_tensor* tensor);

/* Makes the input from a picture now, by the model's preparation. `to_frame` may be null. */
STAFFA_API staffa_status staffa_session_set_frame(staffa_session* session, size_t index,
                                                  const staffa_frame* frame, staffa_transform* to_frame);

/* Compiles for the shapes that are bound, or else declared. Warming up also runs once, on zeros. */
STAFFA_API staffa_status staffa_session_prepare(staffa_session* session);
STAFFA_API staffa_status staffa_session_warm_up(staffa_session* session);

/* Without growing states, it allocates nothing once these shapes, and any that depend on the data, have run.
 * After a failure there are no outputs, bound ones may be partly written, and nothing writes them later. */
STAFFA_API staffa_status staffa_session_run(staffa_session* session);

/* Fills in `tensor`, whose `struct_size` you set. It is dense, and valid until the next run or warm-up. */
STAFFA_API staffa_status staffa_session_get_output(const staffa_session* session, size_t index,
                                                   staffa_tensor* tensor);

/* A session is one stream, and each run or profile is a step of it. A run that fails leaves the state as it
 * was, unless the DSP has restarted: the state is then lost, and runs and reads fail until it is reset. */
STAFFA_API staffa_status staffa_session_reset_state(staffa_session* session);
/* These two take the type and layout of the state's input. What is read is filled in as an output is, and is
 * valid until the next read. What is written is copied, and gives a growing state its length. */
STAFFA_API staffa_status staffa_session_read_state(staffa_session* session, size_t index,
                                                   staffa_tensor* tensor);
STAFFA_API staffa_status staffa_session_write_state(staffa_session* session, size_t index,
                                                    const staffa_tensor* tensor);

/* What the emulator's memory model counts, if STAFFA_EMULATOR_MEMORY is 1. docs/dsp-memory.md defines it. The
 * modelled cycles are the issue cycles and the six kinds of stall together. */
typedef struct staffa_dsp_memory {
  int64_t modelled_cycles;
  int64_t ddr_bytes;
  int64_t unaligned_stalls;
  int64_t l1_stalls;
  int64_t vtcm_stalls;
  int64_t l2_stalls;
  int64_t join_stalls;
  int64_t ddr_stalls;
} staffa_dsp_memory;

/* What the GPU's kernels do in one run, once the session is prepared. docs/gpu.md defines it. */
typedef struct staffa_gpu_work {
  int64_t launches;
  int64_t work_items;
  int64_t bytes_read;
  int64_t bytes_written;
} staffa_gpu_work;

typedef struct staffa_node_report {
  const char* name;
  const char* op;
  const char* runtime;   /* Null for a conversion, and when no runtime takes the node. */
  const char* reason;    /* Why the runtimes before it did not; "" for the first choice. */
  int32_t is_conversion; /* Of type or layout, on the host. It is no fallback. */
  int32_t is_fixed_point;
  int64_t macs;
  double milliseconds; /* These two come from staffa_session_profile. */
  int64_t dsp_packets;
  int32_t is_deferred; /* Its sizes depend on data, so it has no runtime until a run. */
  int64_t bytes;       /* Of its inputs, weights and outputs. */
  int64_t dsp_cycles;  /* From staffa_session_profile, on a device. */
  const char* method;  /* Which kernel or unit runs it, once prepared; else "". The names may change. */
  /* The tensors that it writes and reads, by the model's names. The output is "" when it has none there. */
  const char* output;
  int32_t output_bits;
  size_t input_count;
  const char* const* inputs;
  const char* method_reason;     /* Why the DSP's matrix unit or HVX runs it; "" where there is no choice. */
  int64_t dsp_matrix_multiplies; /* These three come from staffa_session_profile, under the emulator. */
  int64_t dsp_matrix_stores;
  int64_t dsp_issue_cycles;
  staffa_dsp_memory dsp_memory;
  staffa_gpu_work gpu_work;
} staffa_node_report;

typedef struct staffa_report {
  size_t node_count;
  const staffa_node_report* const* nodes;
  int64_t macs;
  int32_t is_emulated;
  uint64_t memory_bytes; /* Beyond the model's own; 0 until the session is prepared. */
  int64_t dsp_calls;     /* From here on, of the last staffa_session_run. */
  int64_t dsp_packets;   /* Only the emulator counts these two. */
  int64_t dsp_busiest_thread_packets;
  int64_t dsp_cycles;            /* Only a device counts them. */
  int64_t dsp_copied_bytes;      /* Between the host's memory and the DSP's. */
  int64_t clipped_inputs;        /* Values that lay outside their input's quantised range. */
  int64_t gpu_reruns;            /* Parts that gpu ran again in float32, where they then stay. */
  int64_t dsp_matrix_multiplies; /* Only the emulator counts these four. docs/dsp.md defines them. */
  int64_t dsp_matrix_stores;
  int64_t dsp_joins;
  int64_t dsp_issue_cycles;
  int64_t dsp_matrix_refusals; /* Parts that could not get the matrix unit, and ran on HVX instead. */
  staffa_dsp_memory dsp_memory;
  int64_t plans;            /* How many the session has made so far: one for each new set of input shapes. */
  staffa_gpu_work gpu_work; /* The sum over the nodes. */
  int64_t gpu_copied_bytes; /* Between the host's memory and the GPU's, in the last run. */
} staffa_report;

/* Where each node runs, and why, for the shapes that are bound or declared. It compiles nothing, and works
 * even when some node has no runtime. Profiling also runs the model, a node at a time. A report is valid
 * until the session's next. */
STAFFA_API staffa_status staffa_session_describe(staffa_session* session, const staffa_report** report);
STAFFA_API staffa_status staffa_session_profile(staffa_session* session, const staffa_report** report);

/* ---- Memory for devices ---- */

/* Bind its data like any other. The DSP reads and writes a dense tensor of its own codes where it lies, if
 * that starts at a multiple of STAFFA_BUFFER_ALIGNMENT, and the buffer goes on for STAFFA_BUFFER_SLACK bytes
 * after it. Do not write those bytes after an output during a run. The GPU uses a tensor where it lies
 * if that fills the buffer; docs/gpu.md has its conditions. */
typedef struct staffa_buffer staffa_buffer;

#define STAFFA_BUFFER_ALIGNMENT 128
#define STAFFA_BUFFER_SLACK 512

/* Memory that the DSP can map. The slack is added to `size`. A forked child gets a copy of its own. */
STAFFA_API staffa_status staffa_buffer_allocate(size_t size, staffa_buffer** buffer);
/* Maps a dma-buf. What it holds beyond `size`, and the rest of its last page, serve as slack. The descriptor
 * stays yours, and so does synchronising with its other users. */
STAFFA_API staffa_status staffa_buffer_import(int fd, size_t size, staffa_buffer** buffer);
STAFFA_API void* staffa_buffer_get_data(const staffa_buffer* buffer);
STAFFA_API void staffa_buffer_release(staffa_buffer* buffer);

/* Holding it keeps the DSP open between sessions. */
typedef struct staffa_dsp staffa_dsp;

/* One form of the matrix unit's instructions, and whether it gave the known answer. */
typedef struct staffa_matrix_form {
  const char* name;
  int32_t is_right;
} staffa_matrix_form;

/* What is not known is 0, or "". */
typedef struct staffa_dsp_info {
  const char* problem;  /* Null when the DSP is open. Else the cause, and what to do. */
  int32_t architecture; /* 73 for a Hexagon v73. */
  int32_t hvx_units;
  uint64_t vtcm_bytes;
  uint64_t mappable_bytes; /* About how much shared memory fits its address space. */
  int32_t is_emulated;
  const char* fastrpc; /* The paths of FastRPC's library, and of the DSP's. */
  const char* skel;
  size_t tried_count; /* Where the second was looked for, in order. */
  const char* const* tried;
  int32_t uses_matrix_unit;
  const char* matrix_unit;  /* That it works, or why it is not used. */
  uint64_t vtcm_page_bytes; /* Of the VTCM that came with the matrix unit. */
  size_t matrix_form_count;
  const staffa_matrix_form* const* matrix_forms;
} staffa_dsp_info;

STAFFA_API staffa_status staffa_dsp_open(staffa_dsp** dsp);
/* The same, but it gives a handle even when the DSP does not open. */
STAFFA_API staffa_status staffa_dsp_examine(staffa_dsp** dsp);
STAFFA_API const staffa_dsp_info* staffa_dsp_get_info(const staffa_dsp* dsp);
STAFFA_API void staffa_dsp_release(staffa_dsp* dsp);

/* ---- Packed weights ---- */

/* A matrix that is packed once into memory which the DSP keeps mapped. Any session may bind its tensor, as
 * the second input of this node in the builder's domain "staffa":
 *
 *   PackedMatMul(x, weights)   float32 [..., depth] to [..., N], by the transpose of the matrix. The
 * attributes "N", "bits", "has_offsets" and "for_matrix_unit" repeat its source's. x is rounded to
 * "activation_bits" in blocks of 32: 16, the default, or 8.
 *
 * That domain also has View(x), with the attributes "shape", "strides" and "offset", which count elements of
 * x. docs/packed-weights.md lists its other operators, which serve a language model's cache. */
typedef struct staffa_weights staffa_weights;

/* A row is cut into blocks of 32, the last of which may be short. A weight is scale * code + offset. */
typedef struct staffa_weights_row {
  int8_t* codes;  /* For each weight: -8 to 7 for 4 bits. */
  float* scales;  /* For each block, or with 6 bits for each half of one. */
  float* offsets; /* For each block, with `has_offsets`. */
  float* reals;   /* For 16 bits, in place of those three: each weight, which is rounded. */
} staffa_weights_row;

typedef struct staffa_weights_source {
  size_t struct_size;
  int64_t rows;
  int64_t depth; /* Up to 65,536. */
  int32_t bits;  /* 4, 5, 6, 8 or 16. Those of 6 and 16 have no offsets. */
  int32_t has_offsets;
  /* Fills in the arrays of one row. Any answer but STAFFA_OK ends the packing, with that status. */
  staffa_status (*read_row)(void* user, int64_t index, const staffa_weights_row* row);
  void* user;
  /* Lets the matrix unit do products with 8 rows or more. It rounds each row of weights to 8 bits, so the
   * result then depends on whether the unit could be had. It costs 12 bytes a row, and is not for 16 bits. */
  int32_t for_matrix_unit;
} staffa_weights_source;

/* The bytes that packing would take. It reads no row. */
STAFFA_API staffa_status staffa_weights_measure(const staffa_weights_source* source, size_t* size);
STAFFA_API staffa_status staffa_weights_pack(const staffa_weights_source* source, staffa_weights** weights);
/* Bytes in a layout of this release's own. Do not write or store them. */
STAFFA_API const staffa_tensor* staffa_weights_get_tensor(const staffa_weights* weights);
STAFFA_API void staffa_weights_release(staffa_weights* weights);

/* ---- Quantising ---- */

typedef int32_t staffa_range_rule;
enum {
  STAFFA_RANGES_LEAST_ERROR = 0,
  STAFFA_RANGES_MIN_MAX = 1,
  STAFFA_RANGES_PERCENTILE = 2,
  STAFFA_RANGES_TF = 3 /* SNPE's TF8 and TF16 rule. */
};

/* A pattern is a name, or has `*`, `?` and `[...]` as a shell does. Of several that match, the last holds. */
typedef struct staffa_output_target {
  const char* pattern; /* Of outputs, or of the tensors that the report names as their branches. */
  double sqnr;
} staffa_output_target;

typedef struct staffa_tensor_precision {
  const char* pattern; /* Of activations; or, if it matches none, of layers' weights. */
  int32_t bits;        /* 8, 16, or 32 for float32. */
} staffa_tensor_precision;

/* Callbacks run on the calling thread. One that returns anything but STAFFA_OK ends the work with that. */
typedef struct staffa_quantize_options {
  size_t struct_size;
  size_t sample_count;
  /* Binds every input of `session`, which is only lent, to a sample. The sample's memory must last until
   * the next call. A sample may be asked for more than once. For a model with states, the samples are the
   * steps of a stream. Resetting the state here starts another stream, and states may be written too. */
  staffa_status (*bind_sample)(void* user, size_t index, staffa_session* session);
  staffa_status (*on_progress)(void* user, size_t done, size_t total); /* May be null. `done` may repeat. */
  void* user;
  const char* const* sample_names; /* For messages. May be null. */
  int32_t activation_bits;         /* 8, 16, or 0 to widen only what the target needs. */
  int32_t threads;
  double target_sqnr; /* For the worst output, in decibels. 0: 23. */
  staffa_range_rule ranges;
  double percentile; /* 0: 99.99. */
  int32_t no_equalization;
  int32_t no_compensation; /* Round each weight to its nearest code. */
  int32_t no_bias_correction;
  const char* encodings; /* The text of an AIMET encodings file. May be null. */
  size_t target_count;
  const staffa_output_target* targets; /* They replace `target_sqnr` for some outputs. */
  size_t precision_count;
  const staffa_tensor_precision* precisions;
} staffa_quantize_options;

/* With `activation_bits` 0 and no `encodings`, it fails with STAFFA_UNSUPPORTED if it cannot meet the target.
 */
STAFFA_API staffa_status staffa_model_quantize(const staffa_model* model,
                                               const staffa_quantize_options* options,
                                               staffa_model** quantized);

/* What was measured of an output. */
typedef int32_t staffa_output_part;
enum {
  STAFFA_PART_WHOLE = 0,
  STAFFA_PART_BRANCH = 1, /* One input of the Concat that makes it. */
  STAFFA_PART_LOGITS = 2, /* The input of its Softmax. */
  STAFFA_PART_SCORES = 3  /* What its indices, decisions or selected rows are made from. */
};

typedef struct staffa_quantize_result {
  const char* output;
  const char* tensor; /* No two results have the same. */
  double sqnr;        /* In decibels, up to 200. */
  double target_sqnr;
  staffa_output_part part;
} staffa_quantize_result;

typedef struct staffa_widened_tensor {
  const char* tensor;
  double cost; /* Its part of `relative_cost`. */
} staffa_widened_tensor;

/* Nodes that were left in float32, and so do not run on the DSP. */
typedef struct staffa_float_stretch {
  const char* first_node;
  const char* last_node;
  size_t node_count;
  const char* reason;
} staffa_float_stretch;

typedef struct staffa_quantize_report {
  size_t result_count;
  const staffa_quantize_result* const* results;
  size_t judged_samples;   /* The results are of this many of the samples. */
  size_t activation_count; /* Those whose width was chosen. Tensors that share an encoding count once. */
  size_t widened_count;
  const staffa_widened_tensor* const* widened;
  double relative_cost; /* An estimate of the DSP's work, over that with 8 bits throughout. */
  size_t warning_count; /* Show these to the user. */
  const char* const* warnings;
  const char* verdict; /* One sentence for the user. */
  int32_t meets_target;
  size_t held_out_samples; /* Of `judged_samples`, those that set no range and no weight. */
  size_t widened_weights_count;
  const staffa_widened_tensor* const* widened_weights;
  size_t float_stretch_count;
  const staffa_float_stretch* const* float_stretches;
} staffa_quantize_report;

/* Null unless staffa_model_quantize made this model. Valid as long as the model. */
STAFFA_API const staffa_quantize_report* staffa_model_get_quantize_report(const staffa_model* model);

#ifdef __cplusplus
}
#endif

#endif
