# A worker as Pluto's are: it prints its port, and evaluates each cell that it is sent in a task.
using Serialization, Sockets

Base.exit_on_sigint(false)

function evaluate(workspace, file, code)
    try
        repr(Core.eval(workspace, Meta.parseall(code; filename = file)))
    catch error
        string(typeof(error))
    end
end

function serve()
    port, server = listenany(Sockets.localhost, 0)
    println(port)
    flush(stdout)
    connection, workspace = accept(server), Module(Symbol("workspace#1"))
    while !eof(connection)
        file, code = deserialize(connection)
        serialize(connection, fetch(@async evaluate(workspace, file, code)))
    end
end

serve()
