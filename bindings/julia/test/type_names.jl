grids = ocean.Grids
captures(a, b) = x -> a * x + b

@testset "a printed type reads back" begin
    offset = reinterpret(Tuple{grids.Offset{Int}}, (3,))[1]
    values = Any[:a, Symbol("a b"), -1, 0x01, 1f0, 2.5, 'x', true, nothing, (1, (2,)), (), 1:3,
                 1:2:9, (a = 1,), grids.Center(), offset, grids.west, grids.advect, +,
                 Base.OneTo(3), Union{}]
    types = Any[
        NTuple{8192,UInt64}, Tuple{}, Tuple{Int8,Vararg{Int,40}}, Span, typeof(grids.advect),
        grids.Grid{Float32,3,grids.Center}, typeof(captures(1, 2f0)), typeof(pairs((a = 1,))),
        @NamedTuple{a::Int, β::Span}, NamedTuple{(:a,),Tuple{Any}}, Ptr{Union{Int,Nothing}},
        Val{Vector{<:Real}}, Val{Tuple{T,T} where Int<:T<:Real}, Val{Array}, Type{Int},
        typeof(Broadcast.broadcasted(+, 1:3, (1, 2, 3))),
        CartesianIndices{2,NTuple{2,Base.OneTo{Int}}},
        (Val{value} for value in values)..., random_types...,
    ]
    @test filter(T -> Culens.parse_type(string(T)) != T, types) == []
end

@testset "names that Main lacks" begin
    @test !isdefined(Main, :Ocean) && !isdefined(Main, :Grid)
    @test params("Ocean.Grids.Grid{Float64, 4, Nothing}").size == 40
    @test params("grid::Grid{Float64, 4, Center}").size == 40
    @test params("Frame").size == 2
    @test_throws "could be Ocean.Grids.Twin or Ocean.Twin" params("Twin")
    @test_throws "`Atmosphere` is not defined in any module" params("Tuple{Atmosphere.Grid}")
    @test_throws "`Ocean.Wave` is not defined" params("Ocean.Wave")
end

ran = Ref(false)
side_effect() = (ran[] = true; Int)
macro side_effect()
    side_effect()
end

@testset "nothing in the text is run" begin
    for text in ["side_effect()", "Tuple{side_effect()}", "typeof(side_effect())", "@side_effect",
                 "(side_effect(); Int)", "Val{\"\$(side_effect())\"}", "Main.side_effect().name",
                 "@NamedTuple{a::side_effect()}", "Val{Offset{Int}()}", "Val{Chain()}", "ran[]"]
        @test_throws ArgumentError params(text)
    end
    @test !ran[]
end

@testset "text that is no type" begin
    for text in ["", "3", "Int Int", "Int{3}", "Span{", "sin", "sin{Int}", "NTuple{-1, Int}",
                 "Val{Span(1, 2)}", "@NamedTuple{1}", "Val{T} where 3", "Val{<:3}",
                 "x::Int uses $(big(10)^30) GiB"]
        @test_throws ArgumentError params(text)
    end
    @test_throws "cut short" params("Grid{…}")
    for text in ["Tuple{"^100_000 * "Int" * "}"^100_000, "Main."^100_000 * "Int", "-"^100_000 * "x",
                 "Int" * " where T"^100_000]
        @test_throws "200 levels" params(text)
    end
    for text in ["NTuple{4000000000, Int}", "Tuple{Vararg{Int, 4000000000}}",
                 "Grid{Int8, 4000000000, Center}"]
        @test_throws "elements" params(text)
    end
    @test params("Grid{Int8, 4, 4000000000}").size == 8
end

# As the first versions with this error wrote it: their total has no kernel state.
const EARLY_ERROR = """
    ERROR: LoadError: Kernel invocation uses too much parameter memory.
    64.031 KiB exceeds the 31.996 KiB limit imposed by sm_89 / PTX v8.2.

    Relevant parameters:
      [1] out::Span uses 32 bytes
      [3] x::NTuple{8192, UInt64} uses 64.000 KiB

    Stacktrace:
     [1] error(s::String)
       @ Base ./error.jl:35
     [2] compile(job::GPUCompiler.CompilerJob)
    """

@testset "the whole error" begin
    layout = params(EARLY_ERROR)
    @test (layout.size, layout.limit, layout.fits) == (65568, 32764, false)
    @test has_row(layout, "sm_89") && has_row(layout, "dims") && !has_row(layout, "Note")
    @test params(EARLY_ERROR; arch = "sm_60").limit == 4096
    for text in ["\ufeff" * replace(EARLY_ERROR, "\n" => "\r\n"),
                 replace(EARLY_ERROR, "\n" => "\n│ ", "ERROR" => "\e[91mERROR\e[39m"),
                 replace(EARLY_ERROR, "8192, UI" => "8192, UI\n"),
                 replace(EARLY_ERROR, "\n" => " ")]
        @test string(params(text)) == string(layout)
    end
    @test string(params(ErrorException(EARLY_ERROR))) == string(layout)
    @test_throws "not about parameters" params(DomainError(1))
end

@testset "the error's own limit wins, unless another target or limit is asked for" begin
    text = replace(EARLY_ERROR, "31.996" => "4.000")
    @test params(text).limit == 4096
    @test params(replace(EARLY_ERROR, "sm_89" => "sm_60")).limit == 32764
    @test params(text; arch = 90).limit == params(text; ptx = v"8.5").limit == 32764
    @test params(text; limit = 100).limit == 100
end

@testset "an error without its parameters says how to see them" begin
    lines = split(EARLY_ERROR, '\n')
    layout = params(join(lines[1:2], '\n'))
    @test has_row(layout, "Note", "@params", "watch") && !has_row(layout, "move")
    @test_throws r"gives no sizes.*@params.*watch" params(lines[1])
end

@testset "a part of the error" begin
    @test params("  [3] x::NTuple{8192, UInt64} uses 64.000 KiB").size == 65536
    layout = params("4.172 KiB exceeds the 4.000 KiB limit imposed by sm_60 / PTX v8.8.")
    @test (layout.size, layout.limit) == (4272, 4096) && has_row(layout, "(not listed)")
    layout = params(replace(EARLY_ERROR, "64.031" => "64.047", "sm_89" => "sm_90a"))
    @test layout.size == 65584 && has_row(layout, "(kernel state)") && has_row(layout, "sm_90a")
end

@testset "a type that this session lacks keeps its size" begin
    layout = params(replace(EARLY_ERROR, "Span" => "Air.Column{Float32}"))
    @test layout.size == 65568 && has_row(layout, "out is not broken down", "`Air`")
    layout = params(replace(EARLY_ERROR, "Span" => "Int64"))
    @test layout.size == 65568 && has_row(layout, "out is not broken down", "8 bytes")
end
