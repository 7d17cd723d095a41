never(out, table) = error("the kernel ran")
spread(first, rest...) = error("the kernel ran")
struct Stencil
    weights::NTuple{5,Float32}
end
(::Stencil)(out) = error("the kernel ran")

table = zeroed(NTuple{8192,UInt64})

@testset "a call" begin
    layout = @params never(span, table)
    @test (layout.size, layout.limit, layout.fits) == (65568, 32764, false)
    @test has_row(layout, "never") && has_row(layout, "out", "Span")
    @test has_row(layout, "64.031 KiB") && length(lines(layout)) < 20
    @test (@params never(true, 1.0)).size == 16
    @test (@params never(Float32, nothing)).size == 0
    @test has_row((@params spread(1, (2, span)...)), "rest[2]", "Span")
    @test has_row((@params never(span)), "[1]", "Span")
    @test has_row((@params Stencil((1, 2, 3, 4, 5))(span)), "weights")
    @test has_row((@params never(zeros(3), 1)), "out is not isbits")
end

@testset "closures" begin
    function boxed()
        steps = 1
        kernel = () -> steps
        steps = 2
        kernel
    end
    scale, grid = 2f0, span
    layout = @params (x -> scale * x + grid.dims[1])(1)
    @test layout.size == 48 && has_row(layout, "scale", "Float32") && !has_row(layout, "Note")
    @test has_row((@params boxed()()), "steps is a Core.Box")
end

@testset "keywords" begin
    threads, limit = 64, 40
    @test (@params threads blocks=error("evaluated") launch=false never(span, 1)).size == 40
    @test (@params limit never(span, 1)).limit == 40
    @test (@params cap=v"6.1" never(span, 1)).limit == 4096
    @test (@params limit=8 @cuda threads=1 never(span, 1)).limit == 8
    seen = []
    to_pointer(x) = (push!(seen, x); x isa Span ? x.pointer : x)
    @test (@params convert=to_pointer never(span, 1)).size == 16
    @test seen == [never, span, 1]
    @test_throws "no option `dept`" @eval @params dept=1 never(span, 1)
    @test_throws "takes a call" @eval @params span
    @test_throws "no keyword arguments" @eval @params never(span; table)
end
