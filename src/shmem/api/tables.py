"""OpenSHMEM 1.6 as tables: its types, and each routine with the call in src/shmem/ behind it."""

from dataclasses import dataclass, replace

# The types, by the names that they have in routines.
C_TYPES = {
    "char": "char", "schar": "signed char", "short": "short", "int": "int", "long": "long",
    "longlong": "long long", "uchar": "unsigned char", "ushort": "unsigned short",
    "uint": "unsigned int", "ulong": "unsigned long", "ulonglong": "unsigned long long",
    "float": "float", "double": "double", "longdouble": "long double",
    "complexf": "float _Complex", "complexd": "double _Complex",
    "size": "size_t", "ptrdiff": "ptrdiff_t",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
# What the type definitions are on 64-bit Linux. A generic form can list each type only once.
ALIASES = {
    "int8": "schar", "int16": "short", "int32": "int", "int64": "long", "ptrdiff": "long",
    "uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong", "size": "ulong",
}

Types = tuple[str, ...]


def _types(names: str) -> Types:
    return tuple(names.split())


RMA = tuple(name for name in C_TYPES if not name.startswith("complex"))
ARITHMETIC = tuple(C_TYPES)
BITWISE_ATOMIC = _types("uint ulong ulonglong int32 int64 uint32 uint64")
ATOMIC = _types("int long longlong uint ulong ulonglong int32 int64 uint32 uint64 size ptrdiff")
EXTENDED_ATOMIC = ("float", "double", *ATOMIC)
BITWISE = _types("uchar ushort uint ulong ulonglong int8 int16 int32 int64 uint8 uint16 uint32 "
                 "uint64 size")
# The standard has the short ones only for single variables, but programs use them on arrays too.
WATCHED = ("short", "ushort", *ATOMIC)
OLD_INTEGER = _types("short int long longlong")
OLD_REAL = (*OLD_INTEGER, "float", "double", "longdouble")
OLD_ARITHMETIC = (*OLD_REAL, "complexf", "complexd")

BYTES = ("mem",)
SIZES = _types("8 16 32 64 128")
OLD_SIZES = ("32", "64")


@dataclass(frozen=True)
class Family:
    """Routines that differ only in their type or size, and in whether they take a context.

    In `name`, a * stands where a size goes, as in put64_nbi. In the rest, T is the type, SIZE its
    bytes, NAME the routine's name, and CALL that and its context.
    """

    name: str
    result: str
    parameters: str
    body: str
    types: Types = ()
    sizes: Types = ()
    has_context: bool = False
    is_generic: bool = True
    prefix: str = "shmem_"


def _plain(declaration: str, body: str, has_context: bool = False) -> Family:
    head, parameters = declaration.removesuffix(")").split("(")
    result, name = head.rsplit(" ", 1)
    prefix = "shmem_" if name.startswith("shmem_") else ""
    return Family(name.removeprefix(prefix), result, parameters, body, has_context=has_context,
                  prefix=prefix)


def _renamed(family: Family, name: str) -> Family:
    """An earlier name of a routine without types."""
    return replace(family, name=name.removeprefix("shmem_"),
                   prefix="shmem_" if name.startswith("shmem_") else "")


def _setup() -> list[Family]:
    my_pe = _plain("int shmem_my_pe()", "my_pe(NAME)")
    n_pes = _plain("int shmem_n_pes()", "n_pes(NAME)")
    return [
        _plain("void shmem_init()", "start(NAME)"),
        _plain("int shmem_init_thread(int requested, int* provided)",
               "try_start(requested, provided, NAME)"),
        _plain("void start_pes(int npes)", "start_once(npes, NAME)"),
        _plain("void shmem_finalize()", "finish(NAME)"),
        _plain("FARSIDE_SHMEM_NORETURN void shmem_global_exit(int status)", "exit_all(status)"),
        _plain("void shmem_query_initialized(int* initialized)",
               "answer(initialized, is_started() ? 1 : 0, NAME)"),
        _plain("void shmem_query_thread(int* provided)",
               "answer(provided, SHMEM_THREAD_MULTIPLE, NAME)"),
        my_pe, _renamed(my_pe, "_my_pe"), n_pes, _renamed(n_pes, "_num_pes"),
        _plain("int shmem_pe_accessible(int pe)", "is_accessible(pe, NAME)"),
        _plain("int shmem_addr_accessible(const void* addr, int pe)",
               "is_accessible(addr, pe, NAME)"),
        _plain("void* shmem_ptr(const void* dest, int pe)",
               "pointer_to(SHMEM_TEAM_WORLD, dest, pe, NAME)"),
        _plain("void* shmem_team_ptr(shmem_team_t team, const void* dest, int pe)",
               "pointer_to(team, dest, pe, NAME)"),
        _plain("void shmem_info_get_version(int* major, int* minor)",
               "tell_version(major, minor, NAME)"),
        _plain("void shmem_info_get_name(char* name)", "tell_name(name, NAME)"),
        # Only a profiler has a use for it.
        _plain("void shmem_pcontrol(int level, ...)", "static_cast<void>(level)"),
    ]


def _memory() -> list[Family]:
    current = {
        "shmalloc": _plain("void* shmem_malloc(size_t size)", "allocate(size, 1, NAME)"),
        "shmemalign": _plain("void* shmem_align(size_t alignment, size_t size)",
                             "allocate(size, alignment, NAME)"),
        "shrealloc": _plain("void* shmem_realloc(void* ptr, size_t size)",
                            "reallocate(ptr, size, NAME)"),
        "shfree": _plain("void shmem_free(void* ptr)", "deallocate(ptr, NAME)"),
    }
    return [
        *current.values(),
        *(_renamed(family, old) for old, family in current.items()),
        # All of the heap suits atomics and signals equally well.
        _plain("void* shmem_malloc_with_hints(size_t size, long hints)",
               "static_cast<void>(hints), allocate(size, 1, NAME)"),
        _plain("void* shmem_calloc(size_t count, size_t size)",
               "allocate_zeros(bytes_of(count, size), NAME)"),
    ]


def _teams_and_contexts() -> list[Family]:
    def new_team(prefix: str, result: str) -> str:
        return (f"const shmem_team_config_t* {prefix}config, long {prefix}mask, "
                f"shmem_team_t* {result}")

    return [
        _plain("int shmem_team_my_pe(shmem_team_t team)", "my_pe(team, NAME)"),
        _plain("int shmem_team_n_pes(shmem_team_t team)", "n_pes(team, NAME)"),
        _plain("int shmem_team_get_config(shmem_team_t team, long mask, "
               "shmem_team_config_t* config)", "tell_config(team, mask, config, NAME)"),
        _plain("int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, "
               "shmem_team_t dest_team)", "translate(src_team, src_pe, dest_team, NAME)"),
        _plain("int shmem_team_split_strided(shmem_team_t parent, int start, int stride, int size, "
               f"{new_team('', 'new_team')})",
               "split_strided(parent, {start, stride, size}, {config, mask, new_team}, NAME)"),
        _plain("int shmem_team_split_2d(shmem_team_t parent, int xrange, "
               f"{new_team('x_', 'x_team')}, {new_team('y_', 'y_team')})",
               "split_2d(parent, xrange, {x_config, x_mask, x_team}, {y_config, y_mask, y_team}, "
               "NAME)"),
        _plain("void shmem_team_destroy(shmem_team_t team)", "destroy(team, NAME)"),
        _plain("int shmem_ctx_create(long options, shmem_ctx_t* ctx)",
               "create_context(SHMEM_TEAM_WORLD, options, ctx, NAME)"),
        _plain("int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* ctx)",
               "create_context(team, options, ctx, NAME)"),
        _plain("void shmem_ctx_destroy(shmem_ctx_t ctx)", "destroy({NAME, ctx})"),
        _plain("int shmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team)",
               "tell_team(team, {NAME, ctx})"),
        # Batches grow with the traffic, so they need no estimate of it.
        _plain("void shmem_ctx_session_start(shmem_ctx_t ctx, long options, "
               "const shmem_ctx_session_config_t* config, long mask)",
               "static_cast<void>(config), static_cast<void>(mask), "
               "start_session(options, {NAME, ctx})"),
        _plain("void shmem_ctx_session_stop(shmem_ctx_t ctx)", "stop_session({NAME, ctx})"),
        _plain("void shmem_fence()", "fence(CALL)", True),
        _plain("void shmem_quiet()", "quiet(CALL)", True),
        _plain("void shmem_pe_quiet(const int* target_pes, size_t npes)",
               "quiet(target_pes, npes, CALL)", True),
    ]


def _transfers() -> list[Family]:
    def rma(name: str, rest: str, body: str, sizes: Types) -> Family:
        return Family(name, "void", f"T* dest, const T* source, {rest}, int pe", body, RMA, sizes,
                      True)

    families = [
        Family("p", "void", "T* dest, T value, int pe", "put_value(dest, value, pe, CALL)", RMA,
               has_context=True),
        Family("g", "T", "const T* source, int pe", "get_value(source, pe, CALL)", RMA,
               has_context=True),
    ]
    whole = "dest, source, bytes_of(nelems, SIZE)"
    strides = "ptrdiff_t dst, ptrdiff_t sst"
    for way in ("put", "get"):
        families += [
            *(rma(f"{way}*{nbi}", "size_t nelems", f"{way}{nbi}({whole}, pe, CALL)", SIZES + BYTES)
              for nbi in ("", "_nbi")),
            rma(f"i{way}*", f"{strides}, size_t nelems",
                f"{way}_blocks(dest, source, {{SIZE, dst, sst, 1, nelems}}, pe, CALL)", SIZES),
            rma(f"ib{way}*", f"{strides}, size_t bsize, size_t nblocks",
                f"{way}_blocks(dest, source, {{SIZE, dst, sst, bsize, nblocks}}, pe, CALL)", SIZES),
        ]
    return [
        *families,
        *(rma(f"put*_signal{nbi}", "size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op",
              f"put_signal{nbi}({whole}, {{sig_addr, signal, sig_op}}, pe, CALL)", SIZES + BYTES)
          for nbi in ("", "_nbi")),
        *(_plain(f"void shmem_signal_{op}(uint64_t* sig_addr, uint64_t signal, int pe)",
                 "put_signal_nbi(nullptr, nullptr, 0, "
                 f"{{sig_addr, signal, SHMEM_SIGNAL_{op.upper()}}}, pe, CALL)", True)
          for op in ("add", "set")),
    ]


def _atomics() -> list[Family]:
    def fetching(name: str, parameters: str, call: str, arguments: str,
                 types: Types) -> list[Family]:
        function, bracket, op = call.partition("<")
        return [Family(f"atomic_{name}", "T", f"{parameters}, int pe",
                       f"{call}({arguments}, pe, CALL)", types, has_context=True),
                Family(f"atomic_{name}_nbi", "void", f"T* fetch, {parameters}, int pe",
                       f"{function}_nbi{bracket}{op}(fetch, {arguments}, pe, CALL)", types,
                       has_context=True)]

    families = [
        *fetching("fetch", "const T* source", "fetch_and<Op::no_op>", "source, static_cast<T>(0)",
                  EXTENDED_ATOMIC),
        *fetching("compare_swap", "T* dest, T cond, T value", "compare_swap", "dest, cond, value",
                  ATOMIC),
    ]
    for name, fetching_name, op, types in (
        ("set", "swap", "replace", EXTENDED_ATOMIC), ("add", "fetch_add", "sum", ATOMIC),
        ("inc", "fetch_inc", "sum", ATOMIC), ("and", "fetch_and", "bit_and", BITWISE_ATOMIC),
        ("or", "fetch_or", "bit_or", BITWISE_ATOMIC), ("xor", "fetch_xor", "bit_xor", BITWISE_ATOMIC),
    ):
        parameters, arguments = (("T* dest", "dest, static_cast<T>(1)") if name == "inc" else
                                 ("T* dest, T value", "dest, value"))
        families += [Family(f"atomic_{name}", "void", f"{parameters}, int pe",
                            f"update<Op::{op}>({arguments}, pe, CALL)", types, has_context=True),
                     *fetching(fetching_name, parameters, f"fetch_and<Op::{op}>", arguments, types)]

    current = {family.name.removeprefix("atomic_"): family for family in families}
    for old, name in (("fetch", "fetch"), ("set", "set"), ("swap", "swap"), ("add", "add"),
                      ("inc", "inc"), ("cswap", "compare_swap"), ("fadd", "fetch_add"),
                      ("finc", "fetch_inc")):
        # With more types than they had, as in other implementations.
        families.append(replace(current[name], name=old, has_context=False))
    return [*families, _plain("long shmem_swap(long* dest, long value, int pe)",
                              "fetch_and<Op::replace>(dest, value, pe, CALL)")]


def _waits() -> list[Family]:
    families = [
        Family("wait_until", "void", "T* ivar, int cmp, T cmp_value",
               "wait_until(ivar, cmp, cmp_value, NAME)", WATCHED),
        Family("test", "int", "T* ivar, int cmp, T cmp_value",
               "watch(Watch::test_all, ivar, {1, nullptr, nullptr, cmp}, &cmp_value, false, NAME)",
               WATCHED),
        Family("wait", "void", "T* ivar, T cmp_value",
               "wait_until(ivar, SHMEM_CMP_NE, cmp_value, NAME)", OLD_INTEGER),
        _plain("void shmem_wait_until(long* ivar, int cmp, long cmp_value)",
               "wait_until(ivar, cmp, cmp_value, NAME)"),
        _plain("void shmem_wait(long* ivar, long cmp_value)",
               "wait_until(ivar, SHMEM_CMP_NE, cmp_value, NAME)"),
        _plain("uint64_t shmem_signal_wait_until(uint64_t* sig_addr, int cmp, uint64_t cmp_value)",
               "wait_until(sig_addr, cmp, cmp_value, NAME)"),
        _plain("uint64_t shmem_signal_fetch(const uint64_t* sig_addr)",
               "fetch_signal(sig_addr, NAME)"),
        *(_plain(f"{result} shmem_{verb}_lock(long* lock)", f"{verb}_lock(lock, NAME)")
          for result, verb in (("void", "set"), ("int", "test"), ("void", "clear"))),
    ]
    for verb, of_all in (("wait_until", "void"), ("test", "int")):
        for some, result in (("all", of_all), ("any", "size_t"), ("some", "size_t")):
            indices = "indices" if some == "some" else "nullptr"
            array = "T* ivars, size_t nelems, " + "size_t* indices, " * (some == "some")
            call = f"watch(Watch::{verb}_{some}, ivars, {{nelems, {indices}, status, cmp}}"
            families += [
                Family(f"{verb}_{some}", result, f"{array}const int* status, int cmp, T cmp_value",
                       f"{call}, &cmp_value, false, NAME)", WATCHED),
                Family(f"{verb}_{some}_vector", result,
                       f"{array}const int* status, int cmp, const T* cmp_values",
                       f"{call}, cmp_values, true, NAME)", WATCHED)]
    return families


def _collectives() -> list[Family]:
    team, in_team = "shmem_team_t team", "Party{NAME, team}"
    active_set = "int PE_start, int logPE_stride, int PE_size"
    in_set = "Party{NAME, ActiveSet{PE_start, logPE_stride, PE_size, pSync}}"
    buffers = "T* dest, const T* source"
    families = [
        _plain("void shmem_barrier_all()", "barrier_all(NAME)"),
        _plain("void shmem_sync_all()", "sync_all(NAME)"),
        _plain(f"int shmem_team_sync({team})", f"sync({in_team})"),
        _plain(f"void shmem_sync({active_set}, long* pSync)", f"sync({in_set})"),
        _plain(f"void shmem_barrier({active_set}, long* pSync)", f"barrier({in_set})"),
    ]
    for name, parameters, arguments in (
        ("alltoall", "size_t nelems", "bytes_of(nelems, SIZE)"),
        ("alltoalls", "ptrdiff_t dst, ptrdiff_t sst, size_t nelems", "{SIZE, dst, sst, 1, nelems}"),
        ("broadcast", "size_t nelems, int PE_root", "bytes_of(nelems, SIZE), PE_root"),
        ("collect", "size_t nelems", "bytes_of(nelems, SIZE)"),
        ("fcollect", "size_t nelems", "bytes_of(nelems, SIZE)"),
    ):
        families += [
            Family(f"{name}*", "int", f"{team}, {buffers}, {parameters}",
                   f"{name}({in_team}, dest, source, {arguments})", RMA, BYTES),
            Family(f"{name}*", "void", f"{buffers}, {parameters}, {active_set}, long* pSync",
                   f"{name}({in_set}, dest, source, {arguments})", sizes=OLD_SIZES)]
    for name, op, types, old_types in (
        ("and", "bit_and", BITWISE, OLD_INTEGER), ("or", "bit_or", BITWISE, OLD_INTEGER),
        ("xor", "bit_xor", BITWISE, OLD_INTEGER), ("max", "max", RMA, OLD_REAL),
        ("min", "min", RMA, OLD_REAL), ("sum", "sum", ARITHMETIC, OLD_ARITHMETIC),
        ("prod", "product", ARITHMETIC, OLD_ARITHMETIC),
    ):
        what = f"Op::{op}, element_of<T>, dest, source"
        families += [
            Family(f"{name}_reduce", "int", f"{team}, {buffers}, size_t nreduce",
                   f"reduce({in_team}, {what}, nreduce)", types),
            Family(f"{name}_to_all", "void",
                   f"{buffers}, int nreduce, {active_set}, T* pWrk, long* pSync",
                   f"static_cast<void>(pWrk), reduce({in_set}, {what}, static_cast<size_t>(nreduce))",
                   old_types, is_generic=False)]
    return [*families,
            *(Family(f"sum_{kind}scan", "int", f"{team}, {buffers}, size_t nelems",
                     f"scan({in_team}, Scan::{kind}clusive, element_of<T>, dest, source, nelems)",
                     ARITHMETIC) for kind in ("in", "ex"))]


FAMILIES = (*_setup(), *_memory(), *_teams_and_contexts(), *_transfers(), *_atomics(), *_waits(),
            *_collectives())

# Generic forms that stand for another routine if their first argument is of a certain type.
BY_HANDLE = {
    "shmem_sync": ("shmem_team_t", "shmem_team_sync"),
    "shmem_signal_add": ("shmem_ctx_t", "shmem_ctx_signal_add"),
    "shmem_signal_set": ("shmem_ctx_t", "shmem_ctx_signal_set"),
}
