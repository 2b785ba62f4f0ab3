// Threads have names, for top, perf and debuggers.
#pragma once

#include <pthread.h>

#include <string>

namespace sigmill {

// Linux keeps 15 characters. A new thread starts with its maker's name.
inline void NameThisThread(const std::string& name) {
  pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
}

}  // namespace sigmill
