AC_PREREQ([2.69])
AC_INIT([hotshape], [0.1.0])
AC_CONFIG_SRCDIR([engine/include/hotshape/engine.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_OPENMP
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([erf], [m])

AC_ARG_ENABLE([daemon],
    [AS_HELP_STRING([--disable-daemon], [build only the engine, the delegates and their unit tests])])
AS_IF([test "$enable_daemon" != no], [
    PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
    PKG_CHECK_MODULES([MHD], [libmicrohttpd >= 0.9.75])
    PKG_CHECK_MODULES([GNUTLS], [gnutls >= 3.6])
    PKG_CHECK_MODULES([ZLIB], [zlib])
    PKG_CHECK_MODULES([UV], [libuv >= 1.43])])
AM_CONDITIONAL([WITH_DAEMON], [test "$enable_daemon" != no])

PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers@<:@=KIND@:>@],
                    [build with ASan and UBSan; fuzzer adds the libFuzzer targets, and thread is TSan instead])])
memory_sanitizers="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
AS_CASE([${enable_sanitizers:-no}],
    [no], [],
    [yes], [SANITIZER_CFLAGS=$memory_sanitizers],
    [fuzzer], [SANITIZER_CFLAGS="$memory_sanitizers -fsanitize=fuzzer-no-link"],
    [thread], [SANITIZER_CFLAGS=-fsanitize=thread],
    [AC_MSG_ERROR([--enable-sanitizers takes yes, fuzzer or thread])])
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([WITH_FUZZER], [test "$enable_sanitizers" = fuzzer])

AC_ARG_WITH([systemd], [AS_HELP_STRING([--without-systemd], [do not report readiness to systemd])])
have_systemd=no
AS_IF([test "$with_systemd" != no],
      [PKG_CHECK_MODULES([SYSTEMD], [libsystemd],
          [have_systemd=yes
           AC_DEFINE([HS_HAVE_SYSTEMD], [1], [libsystemd is linked])],
          [AS_IF([test "$with_systemd" = yes], [AC_MSG_ERROR([libsystemd was not found])])])])

AC_ARG_WITH([text],
    [AS_HELP_STRING([--with-text], [serve text, which needs utf8proc and PCRE2 (default: if they are found)])])
have_text=no
AS_IF([test "$with_text" != no && test "$enable_daemon" != no],
      [PKG_CHECK_MODULES([TEXT], [libutf8proc libpcre2-8 >= 10.40],
          [have_text=yes
           AC_DEFINE([HS_HAVE_TEXT], [1], [the tokenizers and the text pipeline are built])],
          [AS_IF([test "$with_text" = yes], [AC_MSG_ERROR([utf8proc or PCRE2 was not found])])])])
AM_CONDITIONAL([HAVE_TEXT], [test "$have_text" = yes])

AC_ARG_WITH([images],
    [AS_HELP_STRING([--with-images], [serve photos, which needs TurboJPEG, libspng and libwebp (default: if they are found)])])
have_images=no
AS_IF([test "$with_images" != no && test "$enable_daemon" != no],
      [PKG_CHECK_MODULES([IMAGES], [libturbojpeg >= 2.0 spng >= 0.7 libwebp], [have_images=yes],
          [AS_IF([test "$with_images" = yes], [AC_MSG_ERROR([TurboJPEG, libspng or libwebp was not found])])])])
AM_CONDITIONAL([HAVE_IMAGES], [test "$have_images" = yes])

# Distributions have given older versions its guards against floods, so the later guard is looked for by name.
AC_ARG_WITH([grpc], [AS_HELP_STRING([--with-grpc], [serve gRPC, which needs nghttp2 (default: if it is found)])])
have_grpc=no
AS_IF([test "$with_grpc" != no && test "$enable_daemon" != no], [
    PKG_CHECK_MODULES([GRPC], [libnghttp2],
        [AC_CHECK_LIB([nghttp2], [nghttp2_option_set_max_continuations], [have_grpc=yes], [GRPC_LIBS=], [$GRPC_LIBS])],
        [:])
    AS_IF([test "$have_grpc" = no && test "$with_grpc" = yes],
          [AC_MSG_ERROR([nghttp2 was not found, or lacks the guards of version 1.61])])])
AM_CONDITIONAL([HAVE_GRPC], [test "$have_grpc" = yes])

AC_ARG_WITH([curl], [AS_HELP_STRING([--with-curl], [build hotshape pull (default: if libcurl is found)])])
have_curl=no
AS_IF([test "$with_curl" != no && test "$enable_daemon" != no],
      [PKG_CHECK_MODULES([CURL], [libcurl >= 7.62], [have_curl=yes],
          [AS_IF([test "$with_curl" = yes], [AC_MSG_ERROR([libcurl was not found])])])])
AM_CONDITIONAL([HAVE_CURL], [test "$have_curl" = yes])

AC_ARG_WITH([dnnl],
    [AS_HELP_STRING([--with-dnnl@<:@=PREFIX@:>@], [build the oneDNN delegate (default: if it is found)])])
have_dnnl=no
AS_IF([test "$with_dnnl" != no], [
    AS_CASE([$with_dnnl], [/*], [
        DNNL_CFLAGS="-isystem $with_dnnl/include"
        DNNL_LIBS="-L$with_dnnl/lib -Wl,-rpath,$with_dnnl/lib"])
    DNNL_LIBS="$DNNL_LIBS -ldnnl"
    saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $DNNL_CFLAGS" LIBS="$LIBS $DNNL_LIBS"
    AC_MSG_CHECKING([for oneDNN 2 or later])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <oneapi/dnnl/dnnl.h>]], [[return !dnnl_version();]])],
                   [have_dnnl=yes])
    AC_MSG_RESULT([$have_dnnl])
    CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
    AS_IF([test "$have_dnnl" = no && test -n "$with_dnnl"], [AC_MSG_ERROR([oneDNN was not found])])])
AC_SUBST([DNNL_CFLAGS])
AC_SUBST([DNNL_LIBS])
AM_CONDITIONAL([HAVE_DNNL], [test "$have_dnnl" = yes])

AC_ARG_WITH([vulkan], [AS_HELP_STRING([--with-vulkan], [build the Vulkan delegate (default: if it is found)])])
AC_ARG_VAR([GLSLANG], [the GLSL compiler, glslangValidator])
have_vulkan=no
AS_IF([test "$with_vulkan" != no], [
    AC_PATH_PROGS([GLSLANG], [glslangValidator glslang])
    PKG_CHECK_MODULES([VULKAN], [vulkan >= 1.1], [test -n "$GLSLANG" && have_vulkan=yes], [:])
    AS_IF([test "$have_vulkan" = no && test -n "$with_vulkan"],
          [AC_MSG_ERROR([the Vulkan loader, its headers or glslangValidator was not found])])])
AM_CONDITIONAL([HAVE_VULKAN], [test "$have_vulkan" = yes])

# Only the header is needed to build. The library is the user's, and is opened when the delegate starts.
AC_ARG_WITH([onnxruntime],
    [AS_HELP_STRING([--with-onnxruntime@<:@=PREFIX@:>@],
                    [build the ONNX Runtime delegate (default: if onnxruntime_c_api.h is found)])])
have_onnxruntime=no
AS_IF([test "$with_onnxruntime" != no], [
    AS_CASE([$with_onnxruntime], [/*], [prefixes=$with_onnxruntime], [prefixes="/usr/local /usr"])
    AC_MSG_CHECKING([for onnxruntime_c_api.h])
    for each in $prefixes; do
        for folder in "$each/include/onnxruntime/core/session" "$each/include/onnxruntime" "$each/include"; do
            AS_IF([test "$have_onnxruntime" = no && test -f "$folder/onnxruntime_c_api.h"],
                  [have_onnxruntime=yes ONNXRUNTIME_CFLAGS="-isystem $folder"])
        done
    done
    AC_MSG_RESULT([$have_onnxruntime])
    AS_IF([test "$have_onnxruntime" = no && test -n "$with_onnxruntime"],
          [AC_MSG_ERROR([onnxruntime_c_api.h was not found])])])
AC_SUBST([ONNXRUNTIME_CFLAGS])
AM_CONDITIONAL([HAVE_ONNXRUNTIME], [test "$have_onnxruntime" = yes])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([delegates: oneDNN: $have_dnnl; Vulkan: $have_vulkan; ONNX Runtime: $have_onnxruntime])
AC_MSG_NOTICE([systemd: $have_systemd; gRPC: $have_grpc; pull: $have_curl; text: $have_text; images: $have_images; unit tests: $have_check])
