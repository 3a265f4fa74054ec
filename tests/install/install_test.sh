#!/usr/bin/env bash
# Gets Venturi as a user would, outside the checkout, and uses it.
# Arguments: prefix, tarball, deb or fetch; the build folder; a plain MPI program.
set -euo pipefail

way=$1 build=$2 plain_mpi=$3
here=$(dirname "$(readlink -f "$0")")
source=$(readlink -f "$here/../..")
ranks=$source/scripts/ranks
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

run() { "$@" >"$folder/out" 2>&1 || fail "$* failed"; }
skip() { echo "Skipped: $*" && exit 77; }
pack() { run cpack -G "$1" --config "$build/CPackConfig.cmake" -B "$folder/packages"; }

prefix="$folder/moved prefix"
settings=("-DCMAKE_PREFIX_PATH=$prefix")
case $way in
  prefix)
    run cmake --install "$build" --prefix "$folder/first"
    mv "$folder/first" "$prefix"
    ;;
  tarball)
    pack TGZ
    mkdir "$prefix"
    run tar -xzf "$folder"/packages/venturi-*.tar.gz -C "$prefix" --strip-components 1
    ;;
  deb)
    command -v dpkg-shlibdeps >/dev/null || skip 'a .deb needs dpkg-dev'
    pack DEB
    expect 0 liblz4 dpkg-deb --field "$folder"/packages/venturi_*.deb Depends
    ! grep libmpich "$folder/out" || [[ ! -e $build/lib/libventuri_mpi_openmpi.so ]] || fail 'it depends on both MPIs'
    run dpkg-deb --extract "$folder"/packages/venturi_*.deb "$folder/root"
    mv "$folder/root/usr" "$prefix"
    ;;
  fetch)
    # A repository of the files as they are now, committed or not.
    git -C "$source" rev-parse 2>/dev/null || skip 'this is no git checkout'
    run git init --bare --initial-branch main "$folder/venturi.git"
    git=(git --git-dir "$folder/venturi.git" --work-tree "$source" -C "$source")
    git -C "$source" ls-files --cached --others --exclude-standard |
      run "${git[@]}" update-index --add --remove --stdin
    run "${git[@]}" -c user.name=test -c user.email=test@localhost commit --no-gpg-sign -m Snapshot
    # Optimising, or compiling CUDA, would take many minutes.
    settings=("-DREPOSITORY=file://$folder/venturi.git" -DVENTURI_CUDA=OFF -DCMAKE_BUILD_TYPE=None
      -DCMAKE_UNITY_BUILD=ON)
    ;;
esac

export VENTURI_MEMORY=host
cp -r "$here/consumer" "$folder/consumer"
cp "$source/examples/allreduce.c" "$folder/consumer"
cd "$folder/consumer"
run cmake -G Ninja -B build "${settings[@]}"
run cmake --build build --parallel "$(nproc)"
expect_compressed "$ranks" build/allreduce
venturi=$(cat build/command.txt)
expect 0 '2 compressed' env VENTURI_LINK=mpi "$ranks" "$venturi" run "$plain_mpi"
expect 0 'usage: venturi-report' "$venturi-report" --help
[[ $way != fetch ]] || exit 0

expect 0 "$prefix/bin/../lib/libventuri.so.0" ldd "$venturi"
! readelf --dynamic "$prefix"/lib/*.so "$venturi" | grep -F -e "$build" -e "$source" ||
  fail 'what is installed refers to the checkout'
[[ -f $prefix/share/doc/venturi/LICENSE ]] || fail 'there is no licence'
for library in "$prefix"/lib/*.so; do
  [[ ! -L $library ]] || expect 0 "[${library##*/}.0]" readelf --dynamic "$library"
  nm --dynamic --defined-only "$library" >"$folder/out"
  ! grep -qvE ' (venturi[A-Z]|venturi_MPI_|venturi_module_|_ZN7venturi.*_kernel|P?MPI_|p?nccl|accept$)' "$folder/out" || fail "$library exports more than an API"
done
[[ $way == prefix ]] || exit 0

size -A "$prefix"/lib/*.so "$venturi" | awk '$1 == ".nv_fatbin" && $2 > 100000 { ++copies } END { exit copies > 1 }' ||
  fail 'the kernels are there twice'

# As where no MPI is installed: the loader finds one that it cannot load.
! ldd "$venturi" "$prefix/lib/libventuri.so" | grep libmpi || fail 'the library or the command links MPI'
mkdir "$folder/broken"
touch "$folder/broken/$(ldd "$prefix/lib/libventuri_link_mpi.so" | awk '$1 ~ /^libmpi/ { print $1; exit }')"
without_mpi=(env "LD_LIBRARY_PATH=$folder/broken" "$venturi")
expect 0 'MPI      none: cannot load' "${without_mpi[@]}" info
expect 0 'it ran' "${without_mpi[@]}" run echo it ran
expect 0 ratio "${without_mpi[@]}" bench codec --memory host --bytes 64K
expect 0 ratio "${without_mpi[@]}" inspect allreduce.c
run "${without_mpi[@]}" pack allreduce.c packed.vt
run "${without_mpi[@]}" unpack packed.vt unpacked.c
run cmp allreduce.c unpacked.c
expect 2 'cannot load' "${without_mpi[@]}" bench allreduce

# pkg-config cannot quote a space.
mv "$prefix" "$folder/plain"
prefix=$folder/plain
read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs venturi)
run mpicc allreduce.c "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o by_pkg_config
expect_compressed "$ranks" ./by_pkg_config
run cmake -G Ninja -S "$prefix/share/doc/venturi/examples" -B examples "-DCMAKE_PREFIX_PATH=$prefix"
run cmake --build examples
expect_compressed "$ranks" examples/example_allreduce
