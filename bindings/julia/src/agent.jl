# The functions of the agent that `culens run` or `culens env` has preloaded, if there is one.

const ASK_JSON, ASK_NOTES = Cuint(1), Cuint(2)
const HAS_MARKED = Ref(false)

"Null in a process without the agent. It is looked up each time, so no image can hold a stale one."
function agent_function(name::String)
    found = @ccall dlsym(C_NULL::Ptr{Cvoid}, name::Cstring)::Ptr{Cvoid}
    # Some libraries judge their next lookup by dlerror().
    found == C_NULL && @ccall dlerror()::Ptr{UInt8}
    found
end

without_nul(name::String) = replace(name, '\0' => "\\x00")

"""
    Culens.mark(name)

Names this moment in the recording. In a process that culens does not trace, it does nothing.
"""
function mark(name)
    agent = agent_function("culens_agent_mark")
    agent == C_NULL && return
    HAS_MARKED[] = true
    ccall(agent, Cvoid, (Cstring,), without_nul(String(string(name))))
end

"Julia runs its finalizers after the exit hooks, so this comes while their objects are live."
function bid_farewell()
    HAS_MARKED[] && ccall(agent_function("culens_agent_farewell"), Cvoid, ())
    nothing
end

"The answer's JSON, or `nothing` if there is no culens to ask."
function ask_agent(since::Union{String,Nothing}, notes::Bool)
    agent = agent_function("culens_agent_ask")
    agent == C_NULL && return nothing
    flags = notes ? ASK_JSON | ASK_NOTES : ASK_JSON
    descriptor = isnothing(since) ? ccall(agent, Cint, (Cuint, Ptr{UInt8}), flags, C_NULL) :
                 ccall(agent, Cint, (Cuint, Cstring), flags, without_nul(since))
    descriptor == -Libc.ENOTCONN && return nothing
    descriptor < 0 && systemerror("cannot reach culens", -descriptor)
    # Through libuv, so that other tasks, the collector and an interrupt need not wait for culens.
    connection = Base.PipeEndpoint(RawFD(descriptor))
    status, body = try
        readline(connection), read(connection)
    finally
        close(connection)
    end
    status == "ok" && return read_json(IOBuffer(body))::Object
    error(status == "error" ? strip(String(body)) : "culens ended before it answered")
end
