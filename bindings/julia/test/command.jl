@testset "finding the command" begin
    command = Culens.find_command()
    withenv("CULENS" => "/nowhere/culens") do
        @test_throws "CULENS is '/nowhere/culens'" params(Int)
    end
    withenv("CULENS" => nothing, "PATH" => dirname(command)) do
        @test realpath(Culens.find_command()) == realpath(command)
    end
    withenv(() -> @test_throws("status 1", params(Int)), "CULENS" => "false")
end

@testset "JSON reads back" begin
    value = Culens.Object("a\"\\\n\0é😀" => Any[1, -2, Any[], Culens.Object(), "]},:"])
    @test Culens.read_json(IOBuffer(sprint(Culens.write_json, value))) == value
    @test Culens.read_json(IOBuffer("[true, null, 1.5, \"\\ud83d\\ude00\\t\"]")) ==
          [true, nothing, 1.5, "😀\t"]
end
