#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), stowage_runtime::Fatal> {
    let store = stowage_runtime::start().await?;
    let site = stowage_web::Site::for_function(&store).await?;
    stowage_runtime::http::serve(stowage_web::router(site)).await
}
