cmake_minimum_required(VERSION 3.25)
project(sigmill_examples LANGUAGES CXX)

set(SIGMILL_GIT "" CACHE STRING "Build Sigmill from this git URL, rather than find an installed one")
set(SIGMILL_GIT_TAG main CACHE STRING "At this commit, tag or branch")
if(SIGMILL_GIT)
  include(FetchContent)
  FetchContent_Declare(sigmill GIT_REPOSITORY ${SIGMILL_GIT} GIT_TAG ${SIGMILL_GIT_TAG})
  FetchContent_MakeAvailable(sigmill)
else()
  find_package(sigmill CONFIG REQUIRED)
endif()

add_executable(sign_here sign_here.cc)
target_link_libraries(sign_here PRIVATE sigmill::local)

add_executable(sign_on_server sign_on_server.cc)
target_link_libraries(sign_on_server PRIVATE sigmill::client)
