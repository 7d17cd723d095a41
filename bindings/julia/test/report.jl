@testset "a process that is not traced" begin
    @test isnothing(Culens.mark("nothing happens"))
    found = Culens.report()
    @test !found.traced && repr(found) == "Report(not traced)"
    for mime in ("text/plain", "text/html")
        @test occursin("culens run -- julia", repr(mime, found))
    end
    for check in (isempty, length, collect, x -> x.findings, x -> x.held, x -> x.json)
        @test_throws Culens.NotTraced check(found)
    end
end
