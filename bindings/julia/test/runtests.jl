using Culens, Random, Test
using Culens: params, watch

push!(LOAD_PATH, joinpath(@__DIR__, "mocks"))
load(name) = Base.require(Main, name)
ocean = load(:Ocean)

"What the command makes of a type's description."
function through_command(T)
    json = IOBuffer()
    shape = Culens.parameter_shape(T, Culens.KnownShapes())
    Culens.write_json(json, Culens.Object("schema" => 1, "types" => [Culens.described(shape)]))
    answer = Culens.read_json(IOBuffer(Culens.run_params(["--layout", "-", "--json"], take!(json))))
    only(answer["types"])
end

lines(layout) = split(string(layout), '\n')

"The first row of the tree that has all the words."
function row(layout, words...)
    found = filter(line -> all(word -> occursin(word, line), words), lines(layout))
    isempty(found) ? nothing : first(found)
end
has_row(layout, words...) = !isnothing(row(layout, words...))

"Without the compiler, which takes many seconds over a value of a long tuple."
zeroed(@nospecialize(T)) = ccall(:jl_new_bits, Any, (Any, Ptr{UInt8}), T, zeros(UInt8, sizeof(T)))

struct Span
    pointer::Ptr{Float32}
    dims::NTuple{3,Int}
end
span = Span(C_NULL, (1, 2, 3))

@testset "Culens" begin
    foreach(include, ["types.jl", "type_names.jl", "calls.jl", "command.jl", "report.jl"])
    # Last, since a package cannot be unloaded.
    @eval using CUDA
    include("cuda.jl")
end
