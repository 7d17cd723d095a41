array = CuArray{Float32,1}((10,))

"What `watch` printed, what it passed to the hook, and what came out of it."
function watched(block; options...)
    io, calls = IOBuffer(), []
    outcome = try
        watch(block; io, on_failure = (arguments...) -> push!(calls, arguments), options...)
    catch failure
        failure
    end
    String(take!(io)), calls, outcome
end

@testset "with CUDA.jl loaded, a call is converted and has the kernel state" begin
    layout = @params @cuda threads=32 never(array, table)
    @test layout.size == 16 + 32 + 65536 && has_row(layout, "sm_89")
    @test has_row(layout, "(kernel state)") && has_row(layout, "out", "CuDeviceVector")
    @test params((a = array, b = array)).size == 64
    @test has_row((@params convert=identity never(array, 1)), "out is not isbits")
end

@testset "the limit is that of the device" begin
    for (capability, runtime, limit) in [(v"6.0", v"12.2", 4096), (v"8.9", v"11.8", 4096),
                                         (v"8.9", v"12.2", 32764)]
        CUDA.CAPABILITY[], CUDA.RUNTIME[] = capability, runtime
        @test (@params never(array, 1)).limit == params(Span).limit == limit
    end
end

@testset "fits agrees with the launch on both sides of the limit" begin
    for count in (8179, 8180)
        words = zeroed(NTuple{count,UInt32})
        @test (@params never(array, words)).fits == (count == 8179)
        @test (watched(() -> @eval @cuda never(array, $words))[3] === :launched) == (count == 8179)
    end
end

@testset "watch prints, calls the hook and rethrows" begin
    grid = zeroed(grids.Grid{Float64,5000,grids.Center})
    kernel = let grid = grid
        out -> grid.halo
    end
    text, calls, failure = watched(() -> @cuda kernel(array))
    @test failure isa ErrorException && startswith(failure.msg, "Kernel invocation uses too much")
    (passed, layout), = calls
    @test length(calls) == 1 && passed === failure && text == "$layout\n"
    @test layout.size == (@params kernel(array)).size == 16 + 40008 + 32
    @test has_row(layout, "faces", "5000") && has_row(layout, "random_seed")
    @test !has_row(layout, "Note")
    @test occursin("halo", text)
    @test !occursin("halo", watched(() -> @cuda(kernel(array)); depth = 1)[1])
end

overflow() = @cuda never(array, table)

@testset "watch finds the error inside others" begin
    for (block, T) in [(() -> fetch(@async overflow()), TaskFailedException),
                       (() -> @sync(@async overflow()), CompositeException),
                       (() -> include_string(Main, "overflow()"), LoadError)]
        text, calls, failure = watched(block)
        @test failure isa T && length(calls) == 1 && occursin("table", text)
    end
end

@testset "watch is quiet otherwise" begin
    @test watched(() -> @cuda never(array, 1)) == ("", [], :launched)
    @test watched(() -> error("other")) == ("", [], ErrorException("other"))
end

@testset "nothing hides the error" begin
    @test_logs (:warn, "on_failure failed") @test_throws "too much parameter memory" watch(
        overflow; io = devnull, on_failure = (_...) -> error("in the hook"))
    withenv("CULENS" => "/nowhere/culens") do
        text, calls, failure = @test_logs (:warn, r"cannot show") watched(overflow)
        @test text == "" && calls == [(failure, nothing)] && occursin("too much", failure.msg)
    end
end

@testset "an error of ptxas is explained from the PTX that was kept" begin
    path = joinpath(mktempdir(), "jl_a1.ptx")
    message = """
        Failed to compile PTX code (ptxas exited with code 255)
        ptxas $path, line 4; error   : Entry function 'k' uses too much parameter space \
        (0x8000 bytes, 0x7ffc max).
        If you think this is a bug, please file an issue and attach $path"""
    @test_throws "its PTX is not here" params(message)
    write(path, """
        .version 8.2
        .target sm_89
        .address_size 64
        .visible .entry k(.param .u8 a, .param .align 8 .b8 b[32760]) { ret; }
        """)
    text, calls, _ = watched(() -> error(message))
    @test calls[1][2].size == 32768 && occursin("ptxas names no types", text)
end
