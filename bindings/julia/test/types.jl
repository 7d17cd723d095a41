primitive type Int24 24 end
@enum Colour::UInt8 red green

const LEAVES = [Int8, UInt16, Int32, Int64, Int128, Float16, Float32, Float64, Bool, Char, Int24,
                Colour, ComplexF32, Nothing, Val{3}, Ptr{Int}, Core.LLVMPtr{Float32,1},
                NTuple{4,VecElement{Float32}}, Vector{Int}, Any, Symbol]
const UNIONS = [Union{Int8,Float64}, Union{Nothing,Int32}, Union{Missing,Nothing}]

function random_type(rng, depth)
    (depth == 0 || rand(rng) < 0.3) && return rand(rng, LEAVES)
    parts = Any[random_type(rng, depth - 1) for _ in 1:rand(rng, 1:6)]
    concrete = filter(isconcretetype, parts)
    names(list) = Tuple(Symbol(:f, i) for i in eachindex(list))
    choice = rand(rng, 1:6)
    choice == 1 && return NTuple{rand(rng, 0:5),get(concrete, 1, Int8)}
    choice == 2 && return Tuple{concrete...}
    choice == 3 && return NamedTuple{names(concrete),Tuple{concrete...}}
    choice == 4 && insert!(parts, rand(rng, eachindex(parts)), rand(rng, UNIONS))
    name = gensym(:Random)
    fields = [:($field::$T) for (field, T) in zip(names(parts), parts)]
    @eval (struct $name; $(fields...) end; $name)
end

"Returns how many offsets it compared, and adds those that differ to `wrong`."
function compare_offsets(@nospecialize(T), described, wrong)
    described["kind"] in ("struct", "array") && sizeof(T) > 0 || return 0
    described["size"] == sizeof(T) || push!(wrong, "size of $T")
    compared, is_array = 0, described["kind"] == "array"
    for i in 1:fieldcount(T)
        field = is_array ? described["element"] : described["fields"][i]
        offset = is_array ? (i - 1) * field["size"] : field["offset"]
        is_named = T <: Tuple || field["name"] == string(fieldname(T, i))
        offset == fieldoffset(T, i) && is_named || push!(wrong, "field $i of $T")
        compared += 1 + compare_offsets(fieldtype(T, i), field, wrong)
    end
    compared
end

random_types = let rng = Xoshiro(5)
    filter(isconcretetype, Any[random_type(rng, 3) for _ in 1:100])
end

@testset "every offset of a random type equals fieldoffset" begin
    T, wrong = Tuple{random_types...}, []
    compared = compare_offsets(T, through_command(T), wrong)
    @test compared > 1000
    @test isempty(wrong)
end

@testset "a long tuple takes a few lines" begin
    layout = params(@NamedTuple{array::Span, table::NTuple{8192,UInt64}})
    @test (layout.size, layout.limit, layout.fits) == (65568, 32764, false)
    @test has_row(layout, "64.031 KiB") && has_row(layout, "table", "8192")
    @test length(lines(layout)) < 20
    @test repr(MIME"text/plain"(), layout) == string(layout)
    @test repr([layout]) == "Culens.Layout[Layout(65568 of 32764 bytes)]"
end

@testset "kinds" begin
    kinds = [Int8 => "signed", UInt64 => "unsigned", Float16 => "real", Bool => "bool",
             Colour => "unsigned", Ptr{Int} => "pointer", Core.LLVMPtr{Int,1} => "pointer",
             Int24 => "opaque", Tuple{Int,Int} => "array", Tuple{Int,Int8} => "struct"]
    described = through_command(Tuple{first.(kinds)...})
    @test [field["kind"] for field in described["fields"]] == last.(kinds)
end

struct Optional
    flag::Bool
    value::Union{Int16,Float64}
end

@testset "an isbits Union has its members and a selector" begin
    value = through_command(Optional)["fields"][2]
    @test (value["kind"], value["offset"], value["size"]) == ("union", 8, 9)
    @test sort([(x["name"], x["offset"]) for x in value["fields"]]) ==
          [("(selector)", 8), ("Float64", 0), ("Int16", 0)]
    @test has_row(params(Optional), "Note: value is not isbits")
end

mutable struct Chain
    next::Chain
    weight::Float64
end
struct Branch
    parent::Union{Nothing,Branch}
    children::Vector{Branch}
    label::Symbol
end

@testset "references are pointed out, and not followed" begin
    @test params(Chain).size == 16
    @test has_row(params(Chain), "Chain is mutable") && has_row(params(Chain), "next is not isbits")
    layout = params(Branch)
    @test layout.size == 24 && !has_row(layout, "label is not")
    @test has_row(layout, "parent is not isbits") && has_row(layout, "children is not isbits")
    @test has_row(params(@NamedTuple{a::Tuple{Int8,Optional}}), "a[2].value is not isbits")
    @test has_row(params([1, 2]), "is not isbits", "Vector{Int64}")
end

@testset "by object" begin
    @test string(params(span)) == string(params(Span))
    @test params(span; convert = x -> x.dims).size == 24
    @test params(nothing).size == 0
    @test has_row(params((var"a\"b\\" = 1, α = 2f0)), "α")
    @test '\e' ∉ string(params(NamedTuple{(Symbol("a\e[2J"),)}(([1],))))
end

@testset "options" begin
    T = @NamedTuple{tiny::Int8, inner::@NamedTuple{deep::Span, wide::NTuple{600,Float64}}}
    @test params(T).fits
    @test (params(T; arch = "sm_60").limit, params(T; ptx = v"8.0").limit) == (4096, 4096)
    @test !params(T; limit = sizeof(T) - 1).fits && params(T; limit = sizeof(T)).fits
    @test has_row(params(T), "dims") && !has_row(params(T; depth = 1), "dims")
    @test !has_row(params(T; min_size = 100), "dims")
    place(layout, name) = findfirst(contains(Regex("\\b$name  ")), lines(layout))
    by_size, by_offset = params(T; sort = :size), params(T; sort = :offset)
    @test place(by_size, "wide") < place(by_size, "deep")
    @test place(by_offset, "wide") > place(by_offset, "deep")
    long = @NamedTuple{x::Tuple{Val{Symbol("a"^300)},Int}}
    @test has_row(params(long; full_names = true), "a"^300) && !has_row(params(long), "a"^300)
    @test_throws "sort" params(T; sort = :colour)
    @test_throws "arch" params(T; arch = "pascal")
end

struct Both{A,B}
    a::A
    b::B
end
nested(step, times) = foldl((T, _) -> step(T), 1:times; init = Int8)

@testset "types past the limits" begin
    @test_throws "not a concrete type" params(Real)
    @test_throws "not a concrete type" params(Union{Int,Nothing})
    @test_throws "not a concrete type" params(Both{Int})
    @test params(nested(T -> Tuple{T}, 200)).size == 1
    @test_throws "200 levels" params(nested(T -> Tuple{T}, 201))
    @test_throws "200000 fields" params(nested(T -> Both{T,T}, 25))
    @test params(nested(T -> Tuple{T,T}, 25)).size == 2^25
end
