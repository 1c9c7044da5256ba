// Preloaded into xrootd, which has no option to listen on loopback alone.
#include <dlfcn.h>
#include <netinet/in.h>

#include <cerrno>

extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  const auto real = reinterpret_cast<decltype(&bind)>(dlsym(RTLD_NEXT, "bind"));
  if (address->sa_family == AF_INET6) return errno = EAFNOSUPPORT, -1;
  if (address->sa_family != AF_INET) return real(socket, address, size);
  sockaddr_in own = *reinterpret_cast<const sockaddr_in*>(address);
  own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return real(socket, reinterpret_cast<const sockaddr*>(&own), sizeof own);
}
