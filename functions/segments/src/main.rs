#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), stowage_runtime::Fatal> {
    let store = stowage_runtime::start().await?;
    stowage_runtime::http::serve(stowage_segments::router(&store)).await
}
