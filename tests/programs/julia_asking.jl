# Marks and questions, in a traced process.
using Culens, Test

const CONTEXT, ADDRESS = Ref{Ptr{Cvoid}}(), Ref{UInt64}()
@ccall "libcuda.so.1".cuInit(0::Cuint)::Cint
@ccall "libcuda.so.1".cuDevicePrimaryCtxRetain(CONTEXT::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint
@ccall "libcuda.so.1".cuCtxSetCurrent(CONTEXT[]::Ptr{Cvoid})::Cint

alloc(size) = @ccall "libcuda.so.1".cuMemAlloc_v2(ADDRESS::Ptr{UInt64}, size::Csize_t)::Cint
var"free<b>"(address) = @ccall "libcuda.so.1".cuMemFree_v2(address::UInt64)::Cint

clean = Culens.report()
@test clean.traced && isempty(clean) && clean.findings == []

alloc(64), var"free<b>"(ADDRESS[]), var"free<b>"(ADDRESS[])
found = Culens.report()
finding = only(found)
@test (finding.rule, finding.severity, finding.count) == ("bad-free", "error", 1)
@test (finding.stack[1].func, finding.stack[1].file) == ("free<b>", @__FILE__)
@test occursin(string(finding), repr("text/plain", found)) && repr(found) == "Report(1 finding)"
html = repr("text/html", found)
@test occursin("<b>bad-free</b>", html) && occursin("free&lt;b&gt;", html)
@test !occursin("free<b>", html)

Culens.mark("époque 3")
alloc(4096)
kept = finalizer(x -> var"free<b>"(x[]), Ref(ADDRESS[]))
since = Culens.report(since = "époque 3")
held = only(since.held)
@test isempty(since) && (held.call, held.bytes, held.stack[1].func) == ("cuMemAlloc_v2", 4096, "alloc")
@test_throws "never made" Culens.report(since = "never made")
Culens.mark("époque 4")
println("done")
