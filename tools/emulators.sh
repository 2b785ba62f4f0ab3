# The instruction sets that this machine lacks, as real machine code under emulators. Sourced by ./dev.

# expect_backend NAME COMMAND... runs the known answers, and requires that NAME gave them.
expect_backend() {
  local output
  output=$("${@:2}" 2>&1) || true
  printf '%s\n' "$output"
  grep -q "^$1: all parts passed" <<<"$output" || die "the $1 back end did not pass"
}

need_guest_kernel() {
  [[ -f $TOOLS/vmlinuz ]] && return
  local package work
  say "Unpacking Debian's cloud kernel under build/, for Bochs"
  as_root apt-get update -qq
  package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p' | head -1)
  work=$(mktemp -d)
  chmod a+rwx "$work"
  (cd "$work" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb .)
  cp "$work"/boot/vmlinuz-* "$TOOLS/vmlinuz"
  rm -rf "$work"
}

# in_bochs VECTORS ARGUMENT... boots a Cannon Lake whose /init is sigmill-answers, and prints what it
# wrote. The vectors are at /vectors.txt there.
in_bochs() (
  local work=$PWD/build/bochs
  rm -rf "$work"
  mkdir -p "$work/root" "$work/cd"
  strip -o "$work/root/init" "$BIN/sigmill-answers"
  touch "$work/root/in-emulator"
  [[ ! -f $1 ]] || cp "$1" "$work/root/vectors.txt"
  cp "$TOOLS/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/cd"
  cd "$work" || return
  (cd root && find . | cpio --quiet -o -H newc >../cd/initrd)
  # Linux turns AVX-512 off unless these three features, which Bochs misreports, are cleared.
  cat >cd/isolinux.cfg <<END
default linux
label linux
  kernel vmlinuz
  append initrd=initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests clearcpuid=321,323,515 -- ${*:2}
END
  genisoimage -quiet -o boot.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd
  cat >bochsrc <<END
megs: 256
cpu: model=corei3_cnl, ips=200000000
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
sound: driver=dummy
speaker: enabled=0
log: bochs.log
END
  echo c >debugger # Debian's build starts in its debugger
  # It needs a terminal, and exits with 1 even after a clean power-off.
  TERM=vt100 script -qec "timeout 3000 bochs -q -f bochsrc -rc debugger" /dev/null </dev/null >screen.txt || true
  tr -d '\r' <serial.txt | grep -v '^\['
)

# emulate CONVERTER_FLAG PART...
emulate() {
  [[ $(uname -m) == x86_64 ]] || die "the emulated checks run on x86-64"
  need_packages qemu-user g++-aarch64-linux-gnu bochs bochs-term bochsbios vgabios isolinux \
    syslinux-common genisoimage cpio bsdutils xz-utils
  configure_release
  compile build sigmill sigmill-answers
  local vectors=$PWD/build/emulated-vectors.txt parts=("${@:2}") public=() guest=() avx512
  python3 tests/known_answers/convert_vectors.py "$VECTORS" "$vectors" ${1:+"$1"}
  if [[ -f $vectors ]]; then
    public=("vectors=$vectors")
    guest=(vectors=/vectors.txt)
  fi

  if grep -qw avx512vl /proc/cpuinfo; then
    expect_backend avx512 "$BIN/sigmill-answers" best "${parts[@]}" "${public[@]}" &
  else
    need_guest_kernel
    expect_backend avx512 in_bochs "$vectors" best "${parts[@]}" "${guest[@]}" ifma &
  fi
  avx512=$!

  say "A processor without AVX, under qemu-user"
  expect_backend portable qemu-x86_64 -cpu Nehalem "$BIN/sigmill-answers" best batches=33
  local work signed
  work=$(mktemp -d)
  "$BIN/sigmill" key create k --keys "$work" 2>/dev/null
  signed=$(echo text | qemu-x86_64 -cpu Nehalem "$BIN/sigmill" sign --key k --keys "$work" --lines - 2>&1 >/dev/null)
  rm -rf "$work"
  echo "$signed"
  [[ $signed == *"1 signed, 0 failed, on portable"* ]] || die "auto did not pick portable"

  say "NEON, under qemu-user"
  configure aarch64
  compile build/aarch64 sigmill-answers
  no_division aarch64-linux-gnu-g++ aarch64-linux-gnu-objdump build/aarch64
  expect_backend neon qemu-aarch64 -cpu cortex-a72 build/aarch64/bin/sigmill-answers best \
    "${parts[@]}" "${public[@]}"

  say "Waiting for AVX-512"
  wait "$avx512"
}

check_emulated() { emulate --subset accumulated=100 batches=33 edges arithmetic; }
long_emulated() { emulate "" accumulated=100 batches=1000 edges arithmetic; }
