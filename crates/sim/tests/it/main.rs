mod api_server;
mod requests;
mod seeds;
