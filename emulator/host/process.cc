#include "host/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <vector>

#include "host/uri.h"

namespace fastrpc_emulator {
namespace {

constexpr const char* kHowToGetQemu =
    "; install the qemu-user package, as with `sudo apt install qemu-user` on Debian and Ubuntu, or "
    "`sudo dnf install qemu-user` on Fedora";

std::mutex running_mutex;
const Process* running_process = nullptr;

void set_running(const Process* process) {
  const std::scoped_lock lock(running_mutex);
  running_process = process;
}

// Of a file that lies beside this library.
std::string path_of(const std::string& part, const char* name) {
  static const char kMarker = 0;
  Dl_info self{};
  dladdr(&kMarker, &self);
  std::string path = std::filesystem::path(self.dli_fname).replace_filename(name);
  if (access(path.c_str(), R_OK) != 0) {
    throw Failure(kOnDsp + kCannotLoad, "the emulator's " + part + " is missing: " + path);
  }
  return path;
}

std::vector<std::string> arguments_for(const Device& device) {
  // QEMU 7.2 knows no later CPU, but runs any level's integer code as this one.
  std::vector<std::string> arguments = {"-cpu", "v67"};
  if (device.models_memory != 0) {
    // A comma would end the option's value, unless it is doubled.
    std::string option = "file=";
    for (const char letter : path_of("memory model", "libfastrpc_memory_model.so"))
      option.append(letter == ',' ? 2 : 1, letter);
    arguments.insert(arguments.end(), {"-plugin", option});
  }
  arguments.push_back(path_of("loader", "fastrpc_loader"));
  return arguments;
}

// The far end's number is above those that the child gives its descriptors, so that none is overwritten.
Descriptor connect(Descriptor& near_end) {
  constexpr int kAboveInherited = 10;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Failure(kNoMemory, std::string("cannot make a socket: ") + std::strerror(errno));
  }
  near_end = Descriptor(ends[0]);
  Descriptor far_end(fcntl(Descriptor(ends[1]).get(), F_DUPFD_CLOEXEC, kAboveInherited));
  if (far_end.get() < 0) throw Failure(kNoMemory, "cannot make a socket");
  return far_end;
}

pid_t spawn_qemu(const std::vector<std::string>& options, const Descriptor& channel,
                 const Descriptor& lifeline) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int standard : {0, 1, 2}) {
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_adddup2(&files, channel.get(), kChannelFd);
  posix_spawn_file_actions_adddup2(&files, lifeline.get(), kLifelineFd);
  // In a group of its own, so that a Ctrl-C which the host handles does not reach it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = -1;
  int error = 0;
  for (const char* qemu : {"qemu-hexagon", "qemu-hexagon-static"}) {
    std::vector<const char*> arguments = {qemu};
    for (const std::string& option : options) arguments.push_back(option.c_str());
    arguments.push_back(nullptr);
    // An empty environment keeps QEMU_* settings, meant for an emulated host, away from this QEMU.
    std::array<char*, 1> environment{};
    error = posix_spawnp(&pid, qemu, &files, &attributes, const_cast<char**>(arguments.data()),
                         environment.data());
    if (error != ENOENT) break;
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw Failure(kNoSuchService, std::string("cannot start qemu-hexagon: ") + std::strerror(error) +
                                      (error == ENOENT ? kHowToGetQemu : ""));
  }
  return pid;
}

}  // namespace

Process::Process(const Device& device)
    : models_memory_(device.models_memory != 0), vtcm_(device.vtcm_bytes), matrix_unit_(vtcm_.bytes()) {
  Descriptor far_channel = connect(channel_);
  const Descriptor far_lifeline = connect(lifeline_);
  pid_ = spawn_qemu(arguments_for(device), far_channel, far_lifeline);
  send(&device, sizeof(device), vtcm_.fd());
  far_channel = Descriptor();
  if (models_memory_) expect_memory_model();
  set_running(this);
}

// A QEMU that cannot load the plug-in ends before the loader answers anything.
void Process::expect_memory_model() {
  try {
    exchange({.action = Action::kResume}, -1);
  } catch (const Failure&) {
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
    throw Failure(kNoPlugins, "this qemu-hexagon does not load the memory model");
  }
}

uint64_t Process::unit_cycles() const {
  constexpr uint64_t kCyclesOfMultiply = 8;
  constexpr uint64_t kCyclesOfStore = 20;
  return kCyclesOfMultiply * matrix_unit_.multiplies() + kCyclesOfStore * matrix_unit_.stores();
}

void Process::kill_running() {
  const std::scoped_lock lock(running_mutex);
  if (running_process != nullptr) kill(running_process->pid_, SIGKILL);
}

void Process::abandon_running() {
  std::construct_at(&running_mutex);
  if (const Process* process = std::exchange(running_process, nullptr)) {
    close(process->channel_.get());
    close(process->lifeline_.get());
  }
}

Process::~Process() {
  set_running(nullptr);
  shutdown(lifeline_.get(), SHUT_RDWR);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Process::send(const void* message, size_t bytes, int fd) const {
  iovec part{const_cast<void*>(message), bytes};
  msghdr header{};
  header.msg_iov = &part;
  header.msg_iovlen = 1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  if (fd >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(rights), &fd, sizeof(int));
  }
  return TEMP_FAILURE_RETRY(sendmsg(channel_.get(), &header, MSG_NOSIGNAL)) >= 0;
}

// As in Linux's driver, a call that a signal interrupts is never resumed.
Reply Process::exchange(const Request& request, int fd) const {
  Reply reply{};
  const ssize_t count =
      send(&request, sizeof(request), fd) ? recv(channel_.get(), &reply, sizeof(reply), 0) : 0;
  if (count < 0 && errno == EINTR) {
    kill(pid_, SIGKILL);
    throw Failure(kInterrupted, "a signal interrupted the call");
  }
  if (count != sizeof(reply)) throw Failure(kOnDsp + kBadState, "qemu-hexagon has ended");
  return reply;
}

Reply Process::grant(const Reply& wish) {
  if (wish.result == kWantsFile) {
    const Descriptor file(
        open(find_on_search_path({wish.log, strnlen(wish.log, kMaxText)}).c_str(), O_RDONLY | O_CLOEXEC));
    return exchange({.action = Action::kLoad, .bytes = static_cast<uint32_t>(lseek(file.get(), 0, SEEK_END))},
                    file.get());
  }
  try {
    const uint64_t cycles_before = unit_cycles();
    wish.result == kWantsJunk ? vtcm_.fill_with_junk() : matrix_unit_.run(vtcm_.queue());
    vtcm_.queue().cycles = static_cast<uint32_t>(unit_cycles() - cycles_before);
  } catch (...) {
    kill(pid_, SIGKILL);
    throw;
  }
  return exchange({.action = Action::kResume}, -1);
}

Reply Process::ask(const Request& request, int fd) {
  matrix_unit_.begin_call(request.pose);
  Reply reply = exchange(request, fd);
  while (reply.result == kWantsFile || reply.result == kWantsMatrixUnit || reply.result == kWantsJunk)
    reply = grant(reply);
  if (reply.result != 0) throw Failure(reply.result, reply.log);
  reply.counts.matrix_multiplies = matrix_unit_.multiplies();
  reply.counts.matrix_stores = matrix_unit_.stores();
  reply.counts.issue_cycles += unit_cycles();
  const Stalls& stalls = reply.counts.memory.stalls;
  if (models_memory_) {
    reply.counts.modelled_cycles =
        std::reduce(std::begin(stalls), std::end(stalls), reply.counts.issue_cycles);
  }
  return reply;
}

}  // namespace fastrpc_emulator
